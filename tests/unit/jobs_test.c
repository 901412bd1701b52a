/* A job's ring of output, and which changes of a policy end jobs. */
#include <sys/param.h>

#include "base/fd.h"
#include "policy.h"
#include "policy/terms.h"
#include "wire/job_output.h"

START_TEST(the_ring_has_the_last_bytes_however_they_were_written)
{
	auto_close int fd = job_output_open();
	auto_buf struct buf all = { 0 };

	for (int round = 0; round < 60; round++) {
		size_t len = unit_random(round % 10 == 9 ? 3 * JOB_OUTPUT_BYTES : 40000);
		auto_buf struct buf kept = { 0 };

		for (size_t i = 0; i < len; i++)
			buf_add_char(&all, (char)unit_random(256));
		job_output_append(fd, (struct bytes){ buf_str(&all) + all.len - len, len });

		uint64_t dropped = job_output_read(fd, &kept);

		ck_assert_uint_eq(kept.len, MIN(all.len, JOB_OUTPUT_BYTES));
		ck_assert_uint_eq(dropped + kept.len, all.len);
		ck_assert(memcmp(buf_str(&kept), buf_str(&all) + dropped, kept.len) == 0);
	}
}

static void list_terms(const char *lines, struct policy_terms *terms)
{
	auto_free char *text = xasprintf("[default]\n%s\n", lines);
	auto_policy struct policy *policy = parsed(text);
	auto_account struct account account;
	struct error err;

	account_stand_in("ann", &account);
	ck_assert_int_eq(policy_list_terms(policy, &account, terms, &err), 0);
}

#define SECRET "secrets = s\n[secret s]\nfile = /s\nenv = S\nhosts = "

static const struct {
	const char *before;
	const char *after;
	const char *reason; /* NULL if jobs go on. */
} reloads[] = {
	{ "allow = ls", "# A remark\nallow = cat, ls\ntimeout = 5m", NULL },
	{ "allow = ls\ndeny = rm", "allow = ls", NULL },
	{ "allow = ls", "allow = ls\n[user bob]\ndeny = ls", NULL },
	{ "shell = plain", "exec_writable = yes", NULL },
	{ "preset = dev", "preset = dev\npublish = 5173", NULL },
	{ "allow = ls, cat", "allow = ls", "no longer has allow = cat" },
	{ "allow = ls", "allow = ls\n[user ann]\ninherit = no", "no longer has allow = ls" },
	{ "mounts = /opt", "", "no longer has mounts = /opt" },
	{ "env = A=private", "", "no longer has env = A" },
	{ "preset = dev", "preset = dev\nexec_writable = no", "no longer has exec_writable = yes" },
	{ "preset = dev\npublish = 5173", "preset = dev", "no longer has publish = 5173" },
	{ "workspace = /a", "workspace = /b", "no longer has workspace = /a" },
	{ "", "hide = notes", "now has hide = notes" },
	{ "", "ask = rm", "now has ask = rm" },
	{ "allow = @a\n[set a]\nallow = @b\n[set b]\nallow = ls, cat",
	  "allow = @a\n[set a]\nallow = @b\n[set b]\nallow = ls",
	  "no longer has [set b] allow = cat" },
	{ SECRET "a.test, b.test", SECRET "a.test", "no longer has [secret s] hosts = b.test" },
};

START_TEST(a_reload_ends_jobs_only_if_it_narrows)
{
	auto_policy_terms struct policy_terms before = { 0 };
	auto_policy_terms struct policy_terms after = { 0 };
	struct error err = { "" };

	list_terms(reloads[_i].before, &before);
	list_terms(reloads[_i].after, &after);
	ck_assert_int_eq(policy_terms_check(&before, &after, &err) < 0, reloads[_i].reason != NULL);
	ck_assert_str_eq(text_after(err.text, "the policy ") ?: "", reloads[_i].reason ?: "");
}

void unit_add_tests(TCase *tests)
{
	tcase_add_test(tests, the_ring_has_the_last_bytes_however_they_were_written);
	tcase_add_loop_test(tests, a_reload_ends_jobs_only_if_it_narrows, 0, ARRAY_LEN(reloads));
}
