/* The keys on the network, secrets and presets. */
#include <unistd.h>

#include "base/fd.h"
#include "base/secret/locked.h"
#include "policy.h"

#define D "[default]\n"
#define SECRET "[secret key]\nfile = /k/%u\nenv = KEY\nhosts = a.test\n"

static void assert_allows(const struct profile *profile, const char *expected)
{
	auto_buf struct buf list = { 0 };

	net_rules_list(&profile->network.rules, NULL, 10, &list);
	ck_assert_str_eq(buf_str(&list), expected);
}

START_TEST(lists_add_up_and_inherit_drops_grants_but_no_deny)
{
	auto_profile struct profile *profile = profile_of(
		D "network = a.test\nsecrets = key\ndeny = WebFetch(domain:x.c.test)\npreset = "
		  "claude\n"
		  "[group staff]\ninherit = no\nnetwork = GET b.test/x/*, tunnel b.test:22\n"
		  "[user ann]\nallow = WebFetch(domain:*.c.test)\n" SECRET);

	assert_allows(profile, "GET b.test/x/*, tunnel b.test:22, *.c.test");
	ck_assert_ptr_null(net_rule_for_connection(&profile->network.rules, "x.c.test", 443));
	ck_assert_uint_eq(profile->network.secret_count, 0);
	assert_list(&profile->network.secret_files, "/k/ann");
}

START_TEST(a_preset_comes_just_before_the_layer_that_names_it)
{
	auto_profile struct profile *profile = profile_of(
		D "pids = 5\ntimeout = 5\n[user ann]\ninherit = no\npids = 7\npreset = own\n"
		  "[preset own]\npids = 6\ntimeout = 6\nnetwork = a.test\n");

	ck_assert_uint_eq(profile->limits.pids.value, 7);
	ck_assert_uint_eq(profile->timeout_ms, 6000);
	assert_allows(profile, "a.test");
}

START_TEST(a_policy_takes_the_place_of_a_shipped_secret)
{
	auto_profile struct profile *profile =
		profile_of(D "secrets = own\n[user ann]\npreset = claude\n"
	                     "[secret own]\nfile = /own\nenv = ANTHROPIC_API_KEY\nhosts = a.test\n"
	                     "[secret claude-login]\nfile = /login\nenv = LOGIN\npass = env\n");
	const struct secret *secrets = profile->network.secrets;

	assert_allows(profile, "api.anthropic.com:443");
	ck_assert_uint_eq(profile->network.secret_count, 2);
	ck_assert(streq(secrets[0].file, "/own") && !secrets[0].optional);
	ck_assert(!net_rules_name(&secrets[0].hosts, "api.anthropic.com", 443));
	ck_assert(streq(secrets[1].file, "/login") && secrets[1].exposed);
}

START_TEST(what_is_printed_reads_back_the_same)
{
	auto_policy struct policy *policy =
		parsed(D "Network=GET a.test/x*,\n tunnel b.test:22\nsecrets=key\nca_file=/r.pem\n"
	                 "upstream_proxy=p.test:3128\npreset=own\n" SECRET "header=X-Key\n"
	                 "[preset own]\nallow=WebFetch(domain:c.test)\n");
	auto_free char *text = printed(policy);
	auto_policy struct policy *again = parsed(text);
	auto_free char *text_again = printed(again);

	assert_has(text, "network = GET a.test/x*, tunnel b.test:22\n");
	assert_has(text, SECRET "header = X-Key\n");
	ck_assert_str_eq(text, text_again);
}

START_TEST(the_password_of_a_further_proxy_is_not_printed)
{
	auto_policy struct policy *policy = parsed(D "upstream_proxy = me:a@b:c d@p.test:3128\n");
	auto_free char *text = printed(policy);

	assert_has(text, "upstream_proxy = me:***@p.test:3128\n");
}

#define TEN "0123456789"

static const char *const faults[][2] = {
	{ D "upstream_proxy: http://me:word@p.test\n", " http://me:***@p.test'" },
	{ D "upstream_proxy me:word@p.test\n", " me:***@p.test'" },
	{ D "upstream_proxy http://me:x" TEN TEN TEN TEN TEN TEN "@p.test\n", "//me:*** is" },
	{ D "upstream_proxy http://p.test:3128\n", " http://p.test:3128'" },
	{ D "network = https://a.test\n", "p.conf:2: bad network rule" },
	{ D "network = none\n", "inherit = no" },
	{ D "upstream_proxy = socks5://a.test\n", "p.conf:2: upstream_proxy must be" },
	{ D "preset = cluade\n", "did you mean 'claude'" },
	{ D "secrets = nothing\n", "p.conf:2: there is no [secret nothing]" },
	{ D "hosts = a.test\n", "[secret NAME] section" },
	{ SECRET SECRET, "p.conf:1: [secret key] comes again" },
	{ SECRET "from_env = X\n", "needs one source" },
	{ SECRET "value = x\n", "p.conf:5: a [secret] section has no key" },
	{ "[secret key]\nfile = /k\nenv = KEY\n", "needs the hosts" },
	{ "[secret key]\nfile = /k\nhosts = a.test\n", "needs one variable" },
	{ "[secret key]\nenv = KEY=x\n", "just the name of a variable" },
	{ "[secret key]\nenv = BASH_ENV\n", "steers bash" },
	{ "[secret key]\nhosts = GET a.test\n", "only host[:port]" },
	{ "[preset a]\npreset = a\n", "a preset cannot have" },
};

START_TEST(a_fault_names_its_place_and_its_fix)
{
	struct policy *policy;
	struct error err;

	ck_assert_int_lt(
		policy_parse("p.conf", faults[_i][0], strlen(faults[_i][0]), &policy, &err), 0);
	assert_has(err.text, faults[_i][1]);
}

static const char *const doubts[][2] = {
	{ D "network = *.com\n", "send the workspace anywhere" },
	{ D "network = a.test\ndeny = WebFetch(domain:*.test)\n", "a deny takes it back" },
	{ D "network = a.test/docs/\n", "add * for those below" },
	{ D "network = b.test\nsecrets = key\n" SECRET, "which `network` does not allow" },
	{ D "network = tunnel a.test:443\nsecrets = key\n" SECRET, "no placeholder is replaced" },
	{ D "secrets = key\n" SECRET "pass = env\n", "gives the agent the real value" },
	{ D "secrets = key\n" SECRET, "cannot read the secret file /k/ann" },
	{ D "ca_file = /no/such.pem\n", "see `ca_file`" },
};

START_TEST(check_warns)
{
	auto_profile struct profile *profile = profile_of(doubts[_i][0]);
	auto_strv struct strv warnings = { 0 };
	auto_buf struct buf all = { 0 };

	network_review(&profile->network, &warnings);
	for (size_t i = 0; i < warnings.len; i++)
		buf_add_str(&all, warnings.items[i]);
	assert_has(buf_str(&all), doubts[_i][1]);
}

/* What is in the file, and the value or the complaint. */
static const char *const contents[][2] = {
	{ "\xef\xbb\xbf  the-value \r\n\r\n", "the-value" },
	{ "short\n", "from 8 to" },
	{ " \n\n\n\n\n\n\n\n\n", "from 8 to" },
	{ "two lines\r\nX-Other: 1\n", "one line" },
};

START_TEST(a_secret_file_is_read_as_people_save_it)
{
	char path[] = "/tmp/secret-XXXXXX";
	auto_close int fd = mkstemp(path);
	const struct secret secret = { .name = path, .file = path };
	char *value = NULL;
	struct error err;

	ck_assert_int_eq(fd_write_all(fd, contents[_i][0], strlen(contents[_i][0])), 0);

	int result = secret_read(&(struct network_profile){ 0 }, &secret, &value, &err);

	unlink(path);
	if (result == 0)
		ck_assert_str_eq(value, contents[_i][1]);
	else
		assert_has(err.text, contents[_i][1]);
	locked_free(value);
}

void unit_add_tests(TCase *tests)
{
	tcase_add_test(tests, lists_add_up_and_inherit_drops_grants_but_no_deny);
	tcase_add_test(tests, a_preset_comes_just_before_the_layer_that_names_it);
	tcase_add_test(tests, a_policy_takes_the_place_of_a_shipped_secret);
	tcase_add_test(tests, the_password_of_a_further_proxy_is_not_printed);
	tcase_add_test(tests, what_is_printed_reads_back_the_same);
	tcase_add_loop_test(tests, a_fault_names_its_place_and_its_fix, 0, ARRAY_LEN(faults));
	tcase_add_loop_test(tests, check_warns, 0, ARRAY_LEN(doubts));
	tcase_add_loop_test(tests, a_secret_file_is_read_as_people_save_it, 0, ARRAY_LEN(contents));
}
