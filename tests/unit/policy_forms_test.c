/* Policy files as people save them: each form means what the clean one does, or is refused. */
#include "base/contract.h"
#include "policy.h"
#include "policy/keys.h"
#include "policy/shipped.h"

#define D "[default]\n"
#define TWO D "deny = git push *, rm\n"

static const char *const forms[][2] = {
	{ "[default]\r\ndeny = git push *, rm\r\n", TWO },
	{ "[default]\rdeny = git push *, rm\r", TWO },
	{ "\xef\xbb\xbf" TWO, TWO },
	{ "[ DEFAULT ] ; all\n\tDeny\t=\tgit push *,rm", TWO },
	{ "  [default]\n  deny = git push *,\n  rm\n", TWO },
	{ D "deny\u00a0=\u00a0git\u00a0push *, rm\n", TWO },
	{ D "deny = git push *, rm # no\n", TWO },
	{ D "deny = git push *, rm #no\n", TWO },
	{ D "deny = git push *, rm ; don't, ever\n", TWO },
	{ D "deny = git push *, rm ; Too risky, really\n", TWO },
	{ D "deny = git push *, rm ; no deleting\n", TWO },
	{ D "deny = git push * ; rm # no\n", TWO },
	{ D "deny = rm ; git push\n", D "deny = rm, git push\n" },
	{ D "deny = rm ; not-installed -x ; ./a, PUT a.test:8, Bash(b:*)\n",
	  D "deny = rm, not-installed -x, ./a, PUT a.test:8, Bash(b:*)\n" },
	{ D "deny = wc -l;sort\n", D "deny = wc -l;sort\n" },
	{ D "deny = git push *, # one\n\n  # caf\xe9\n  rm,\n", TWO },
	{ D "deny =\n    git push *\n    rm\n", TWO },
	{ D "deny = git push *,\nrm\n", TWO },
	{ D "deny = git push *, \\\nrm\n", TWO },
	{ D "deny = git push *, \\ # one\nrm\n", TWO },
	{ D "deny = git \\\n    push *, r\\\nm \\\n", TWO },
	{ D "# C:\\policies\\\ndeny = git push *, rm\n", TWO },
	{ D "allow = # none \\\ndeny = git push *, rm\n", TWO },
	{ D "deny = \"git push *, rm\" # both\n", TWO },
	{ D "deny = \"git push *\", 'rm'\n", TWO },
	{ D "deny = \" git\tpush  * \", ' ', ' rm'\n", TWO },
	{ D "deny = ,git push *,,rm,\n", TWO },
	{ D "allow = ls,\n    deny = rm\n", D "allow = ls\ndeny = rm\n" },
	{ D "allow = ls \\\ndeny = rm\n", D "allow = ls\ndeny = rm\n" },
	{ D "env = A,\n  DENY=rm\n", D "deny = rm\nenv = A\n" },
	{ D "env = A,\n  MODE=x\n  no_proxy=y\n  mode=learn\n",
	  D "mode = learn\nenv = A, MODE=x, no_proxy=y\n" },
	{ D "env = A = \"b, c\", D\n", D "env = \"A=b, c\", D\n" },
	{ D "deny = grep a#b, sed s/a/b/;p, rm\n", D "deny = grep a#b, sed s/a/b/;p, rm\n" },
	{ D "deny = grep ' # ', cut -d',', rm\n", D "deny = grep ' # ', cut -d',', rm\n" },
	{ D "deny = find * {} \\; , rm\n", D "deny = find * {} \\;, rm\n" },
	{ D "deny = Bash(echo a, b # c; d), rm\n", D "deny = Bash(echo a, b # c; d), rm\n" },
	{ D "deny = Bash(echo don't),Bash(echo won't)\n",
	  D "deny = Bash(echo don't), Bash(echo won't)\n" },
	{ D "deny = \"echo \\\"a b\\\", rm\"\n", D "deny = echo \"a b\", rm\n" },
	{ D "allow = Read, Bash, WebFetch(domain:a.b), mcp__x__y\n",
	  D "allow = Bash(*), WebFetch(domain:a.b)\n" },
	{ D "allow = ls\n  [, test\n", D "allow = ls, [, test\n" },
	{ D "inherit = Yes\nmemory = 512 MB\ncpus = .50\ntimeout = 1 hour 30 min\n",
	  D "inherit = yes\nmemory = 512M\ncpus = 0.5\ntimeout = 90m\n" },
	{ D "tmp_size = \"1.5GiB\" # big\npids = Unlimited\n",
	  D "pids = none\ntmp_size = 1536M\n" },
	{ D "workspace = /srv//o'neil/c#/ # x\n", D "workspace = \"/srv/o'neil/c#\"\n" },
	{ D "workspace = /a\\ # x\n", D "workspace = \"/a\\\\\"\n" },
	{ D "workspace = \"/a'b #c'\"\n", D "workspace = \"/a'b #c'\"\n" },
	{ D "hide = 'a\\', b\n", D "hide = \"a\\\\\", b\n" },
	{ D "hide = ./keys/, */.env\n", D "hide = keys, */.env\n" },
	{ "[User CORP\\Ann]\n[user \"CORP\\\\Bo\"]\n[group:domain users]\n",
	  "[user CORP\\Ann]\n\n[user CORP\\Bo]\n\n[group domain users]\n" },
	{ "", "" },
};

START_TEST(form_means_the_clean_file)
{
	auto_policy struct policy *policy = parsed(forms[_i][0]);
	auto_policy struct policy *clean = parsed(forms[_i][1]);
	auto_free char *text = printed(policy);
	auto_free char *again = printed(clean);

	ck_assert_str_eq(text, forms[_i][1]);
	ck_assert_str_eq(again, forms[_i][1]);
}
END_TEST

/* The text, how its message starts, and the fix that it offers. */
static const char *const faults[][3] = {
	{ D "deny = a\n\ndeny = b\n", "p.conf:4:", "line 2; join" },
	{ D "dney = rm\n", "p.conf:2:", "did you mean 'deny'?" },
	{ D "allow = ls,\n  denied = rm\n", "p.conf:3:", "did you mean 'deny'?" },
	{ D "tmp-size = 1G\n", "p.conf:2:", "did you mean 'tmp_size'?" },
	{ D "runs = ls\n", "p.conf:2:", "[tool NAME]" },
	{ "[tool x]\ndeny = ls\n", "p.conf:2:", "move it" },
	{ "[set x]\ndeny = ls\n", "p.conf:2:", "only the key 'allow'" },
	{ "[defaults]\n", "p.conf:1:", "did you mean 'default'?" },
	{ "[usr ann]\n", "p.conf:1:", "did you mean 'user'?" },
	{ "[user]\n", "p.conf:1:", "[user NAME]" },
	{ "[user ann, bo]\n", "p.conf:1:", "a section for each" },
	{ "[user ann\ndeny = rm\n", "p.conf:1:", "closing ]" },
	{ "[default] deny = rm\n", "p.conf:1:", "line of its own" },
	{ "deny = rm\n", "p.conf:1:", "put [default] above" },
	{ D "deny = a,\n  @wirte\n", "p.conf:3:", "did you mean '@write'?" },
	{ D "deny = a, \\\n b, \\\n @other\n", "p.conf:4:", "[set other]" },
	{ D "deny = @write @http\n", "p.conf:2:", "comma" },
	{ "[set a]\nallow = @b\n[set b]\nallow = @a\n", "p.conf:2:", "includes itself" },
	{ D "deny = rm\ncurl\n", "p.conf:3:", "indent it" },
	{ D "allow = ls\n  deny: rm\n", "p.conf:3:", "write deny = " },
	{ D "allow = ls\n  deny rm\n", "p.conf:3:", "write deny = " },
	{ D "allow = ls\n  deny += rm\n", "p.conf:3:", "write deny = " },
	{ D "allow = ls,\ntimeout 5\n", "p.conf:3:", "KEY = VALUE" },
	{ D "allow = lsdeny = rm\n", "p.conf:2:", "line of its own" },
	{ D "memory = 1G\n  2G\n", "p.conf:3:", "one value" },
	{ D "deny = rm; curl\n", "p.conf:2:", "ambiguous" },
	{ D "deny = rm;curl\n", "p.conf:2:", "RULE, RULE" },
	{ D "deny = git push *# no\n", "p.conf:2:", "ambiguous" },
	{ D "deny = grep #include *, rm\n", "p.conf:2:", "ambiguous" },
	{ D "deny = find * {} ; , rm\n", "p.conf:2:", "ambiguous" },
	{ D "deny = find * {} ;\n", "p.conf:2:", "ambiguous" },
	{ D "deny = echo don't, rm\n", "p.conf:2:", "not closed" },
	{ D "deny = echo don't, rm, echo won't\n", "p.conf:2:", "apostrophe" },
	{ D "deny = \"rm\" \"curl\"\n", "p.conf:2:", "comma" },
	{ D "deny = Bash(rm, curl\n", "p.conf:2:", "parenthesis" },
	{ D "deny = Bash(rm) Bash(curl)\n", "p.conf:2:", "put a comma after 'Bash(rm)'" },
	{ D "deny = bash(rm:*)\n", "p.conf:2:", "did you mean Bash(" },
	{ D "deny = Bash (rm:*)\n", "p.conf:2:", "did you mean Bash(" },
	{ D "deny = [\"rm\", \"curl\"]\n", "p.conf:2:", "RULE, RULE" },
	{ D "deny = git push\n  --force\n", "p.conf:3:", "one line" },
	{ D "deny = \u201crm\u201d\n", "p.conf:2:", "straight quote" },
	{ D "deny = git push \u2013force\n", "p.conf:2:", "type - or --" },
	{ D "deny = r\u200bm\n", "p.conf:2:", "invisible" },
	{ TWO "\x1a", "p.conf:3:", "invisible" },
	{ D "deny = git\u2003push\n", "p.conf:2:", "invisible" },
	{ "[user a\u200bnn]\n", "p.conf:1:", "invisible" },
	{ D "deny = a, \\\n b\n\n# c\n  @other\n", "p.conf:6:", "[set other]" },
	{ D "deny = caf\xe9\n", "p.conf:2:", "UTF-8" },
	{ D "# a\xe2\x80\xa8 deny = rm\n", "p.conf:2:", "line break" },
	{ D "memory = 512\n", "p.conf:2:", "such as 512M" },
	{ D "memory = 1,5G\n", "p.conf:2:", "such as 512M" },
	{ D "memory = -1\n", "p.conf:2:", "such as 512M" },
	{ D "memory = 99999999999999999T\n", "p.conf:2:", "such as 512M" },
	{ D "memory =\n", "p.conf:2:", "no value" },
	{ D "pids = 1.024\n", "p.conf:2:", "whole number" },
	{ D "tmp_size = 0\n", "p.conf:2:", "from 4K" },
	{ D "capture = unlimited\n", "p.conf:2:", "out of range" },
	{ D "timeout = 1h30\n", "p.conf:2:", "1h30m" },
	{ D "mode = lern\n", "p.conf:2:", "did you mean 'learn'?" },
	{ D "workspace = ~/src\n", "p.conf:2:", "%h" },
	{ D "workspace = /srv/%n\n", "p.conf:2:", "%u" },
	{ D "hide = ../x\n", "p.conf:2:", "'..'" },
	{ D "hide = /etc/shadow\n", "p.conf:2:", "top of the workspace" },
	{ D "show = $HOME/a\n", "p.conf:2:", "~/ for the home" },
	{ D "env = PATH\n", "p.conf:2:", "PATH=DIR" },
	{ D "env = PATH=/opt/bin:$PATH\n", "p.conf:2:", "absolute" },
	{ D "env = PATH=/bin:\n", "p.conf:2:", "absolute" },
	{ D "env = A B\n", "p.conf:2:", "commas" },
	{ D "backend = podman\n", "p.conf:2:", "namespace or docker" },
	{ D "image = ../base\n", "p.conf:2:", "a name like agent-base" },
};

static void assert_refused(const char *text, size_t len, const char *start, const char *fix)
{
	struct policy *policy = NULL;
	struct error err;

	ck_assert_msg(policy_parse("p.conf", text, len, &policy, &err) < 0, "loads: %.200s", text);
	ck_assert_msg(text_after(err.text, start), "%s", err.text);
	assert_has(err.text, fix);
}

START_TEST(fault_names_place_and_fix)
{
	assert_refused(faults[_i][0], strlen(faults[_i][0]), faults[_i][1], faults[_i][2]);
}
END_TEST

START_TEST(nul_is_refused)
{
	static const char text[] = D "allow = ls\0\ndeny = rm\n";

	assert_refused(text, sizeof(text) - 1, "p.conf:2:", "NUL");
}
END_TEST

START_TEST(utf16_is_read)
{
	auto_buf struct buf bytes = { 0 };
	auto_policy struct policy *policy = NULL;
	struct error err;

	buf_add_str(&bytes, _i ? "\xfe\xff" : "\xff\xfe");
	for (const char *at = TWO; *at; at++)
		buf_add(&bytes, (char[]){ 0, *at, 0 } + !_i, 2);
	ck_assert_int_eq(policy_parse("p.conf", bytes.data, bytes.len, &policy, &err), 0);

	auto_free char *text = printed(policy);

	ck_assert_str_eq(text, TWO);
	assert_refused(bytes.data, bytes.len - 1, "p.conf:2:", "UTF-16");
}
END_TEST

START_TEST(size_has_a_limit)
{
	auto_free char *text = memset(xcalloc(1, POLICY_BYTES_MAX + 2), '#', POLICY_BYTES_MAX);

	policy_free(parsed(text));
	text[POLICY_BYTES_MAX] = '#';
	assert_refused(text, POLICY_BYTES_MAX + 1, "p.conf", "1 MiB");
}
END_TEST

START_TEST(long_rule_stays_whole)
{
	auto_buf struct buf text = { 0 };

	buf_add_str(&text, D "deny = echo ");
	for (int i = 0; i < 2000; i++)
		buf_add_str(&text, "a#;%41=[\u00e9]");
	buf_add_str(&text, ",\n    rm\n");

	auto_policy struct policy *policy = parsed(text.data);
	auto_free char *understood = printed(policy);

	ck_assert(streq(understood, text.data));
}
END_TEST

/* Wherever a line is cut for iniparser, its blanks, capitals and quotes arrive. */
START_TEST(text_of_any_length_stays_whole)
{
	for (int len = 960; len < 1030; len++) {
		auto_free char *text =
			xasprintf("[tool /%0*dA: B]\n\n" D "deny = echo %0*d '  \" = %%41'\n", len,
		                  0, len, 0);
		auto_policy struct policy *policy = parsed(text);
		auto_free char *understood = printed(policy);

		ck_assert_str_eq(understood, text);
	}
}
END_TEST

#define PICK(array) (array)[unit_random(ARRAY_LEN(array))]

START_TEST(any_layout_keeps_every_deny)
{
	static const char *const rules[] = {
		"rm",     "git push *",    "Bash(a, b; c #d)", "cut -d','",        "grep a#b",
		"@write", "find * {} \\;", "echo \"it's\"",    "Bash(echo don't)", "/opt/x=1/%41",
	};
	static const char *const gaps[] = {
		",",
		" , ",
		",\n",
		"\n\t",
		",\r\n  ",
		", \\\n",
		", # it's \\\n ",
		" ; why not\n ",
		"\n\n# x \\\n  ",
		",,\u00a0",
	};
	static const char *const starts[] = { "deny=", "DENY = ", "deny =\n ", "allow=,\ndeny = " };
	static const char *const ends[] = { "", "\n", ",", " # end", "\r\n", ", \\\n" };

	for (int round = 0; round < 300; round++) {
		auto_buf struct buf clean = { 0 };
		auto_buf struct buf saved = { 0 };

		buf_add_str(&clean, D "deny = ls");
		buf_printf(&saved, D "%sls", PICK(starts));
		for (uint32_t left = unit_random(round ? 8 : 400); left > 0; left--) {
			const char *rule = PICK(rules);

			buf_printf(&clean, ", %s", rule);
			buf_printf(&saved, "%s%s", PICK(gaps), rule);
		}
		buf_add_str(&saved, PICK(ends));

		auto_policy struct policy *first = parsed(clean.data);
		auto_policy struct policy *second = parsed(saved.data);
		auto_free char *expected = printed(first);
		auto_free char *actual = printed(second);

		ck_assert_msg(streq(actual, expected), "%.1000s", saved.data);
	}
}
END_TEST

static void add_odd_item(struct buf *text, const char *start)
{
	static const char *const starts[] = {
		"a", "[a]", "pids = 5", "pids:", "hide ", "A=", "a("
	};
	static const char *const parts[] = { "\\\\", "\\\"", "'", " ",        "#",
		                             ";",    ",",    ")", "long-word" };

	buf_printf(text, "\"%s%s", start, PICK(starts));
	for (uint32_t left = unit_random(5); left > 0; left--)
		buf_add_str(text, PICK(parts));
	buf_add_char(text, '"');
}

START_TEST(odd_items_are_printed_so_that_they_read_back)
{
	for (int round = 0; round < 500; round++) {
		auto_buf struct buf saved = { 0 };

		buf_add_str(&saved, D "workspace = ");
		add_odd_item(&saved, "/");
		buf_add_str(&saved, "\nhide = first");
		for (uint32_t left = unit_random(20); left > 0; left--) {
			buf_add_str(&saved, ", ");
			add_odd_item(&saved, "");
		}

		auto_policy struct policy *policy = parsed(saved.data);
		auto_free char *text = printed(policy);
		auto_policy struct policy *reread = parsed(text);
		auto_free char *again = printed(reread);

		ck_assert_str_eq(again, text);
	}
}
END_TEST

START_TEST(quantities_read_back)
{
	const struct quantity *kinds[] = { &quantity_bytes, &quantity_milliseconds,
		                           &quantity_millicpus, &quantity_count };

	for (int round = 0; round < 2000; round++) {
		const struct quantity *kind = PICK(kinds);
		uint64_t value = (uint64_t)unit_random(100000) << unit_random(36);
		auto_buf struct buf text = { 0 };
		uint64_t read = 1;

		quantity_format(kind, value, &text);
		ck_assert(quantity_parse(kind, buf_str(&text), &read));
		ck_assert_uint_eq(read, value);
	}
}
END_TEST

/* The built-in copies are spared the check of their rules, so they get it here. */
START_TEST(shipped_files_load_like_any_other)
{
	auto_policy struct policy *tools = parsed(shipped_tools);
	auto_policy struct policy *policy = parsed(shipped_policy);
	auto_free char *sets = printed(tools);
	auto_free char *text = printed(policy);

	assert_has(sets, "[set default]\n");
	ck_assert_str_eq(text, D "allow = @default\n");
}
END_TEST

void unit_add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, form_means_the_clean_file, 0, ARRAY_LEN(forms));
	tcase_add_loop_test(tests, fault_names_place_and_fix, 0, ARRAY_LEN(faults));
	tcase_add_test(tests, nul_is_refused);
	tcase_add_loop_test(tests, utf16_is_read, 0, 2);
	tcase_add_test(tests, size_has_a_limit);
	tcase_add_test(tests, long_rule_stays_whole);
	tcase_add_test(tests, text_of_any_length_stays_whole);
	tcase_add_test(tests, any_layout_keeps_every_deny);
	tcase_add_test(tests, odd_items_are_printed_so_that_they_read_back);
	tcase_add_test(tests, quantities_read_back);
	tcase_add_test(tests, shipped_files_load_like_any_other);
}
