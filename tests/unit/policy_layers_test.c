/* What sections and flags come to for an account. */
#include <unistd.h>

#include "base/contract.h"
#include "policy.h"
#include "verdict/line/line.h"

static bool admits(const struct profile *profile, const char *line)
{
	struct line_verdict verdict;

	line_decide(profile->rules, line, &verdict);

	bool admitted = verdict.status == 0;

	line_verdict_free(&verdict);
	return admitted;
}

START_TEST(defaults_are_those_of_the_manual)
{
	auto_profile struct profile *profile = profile_of("");

	ck_assert_str_eq(profile->workspace, "/home/ann");
	assert_list(&profile->hide, "");
	assert_list(&profile->env, "TERM|LANG|LC_*|TZ|GIT_PROTOCOL|PAGER=cat");
	ck_assert_uint_eq(profile->limits.memory.value, 2ULL << 30);
	ck_assert(!profile->limits.memory.asked);
	ck_assert_uint_eq(profile->limits.millicpus.value, 0);
	ck_assert_uint_eq(profile->limits.cpu_shares.value, 1024);
	ck_assert_uint_eq(profile->limits.pids.value, 512);
	ck_assert_uint_eq(profile->tmp_size, 512ULL << 20);
	ck_assert_uint_eq(profile->timeout_ms, 3600000);
	ck_assert_uint_eq(profile->max_commands, 64);
	ck_assert_uint_eq(profile->capture, 1ULL << 20);
	ck_assert(!admits(profile, "ls"));
}
END_TEST

START_TEST(layers_apply_in_order)
{
	auto_profile struct profile *profile =
		profile_of("[user ann]\npids = 3\nworkspace = /srv/%u/100%%\nmounts = %h/tools\n"
	                   "[group domain users]\npids = 2\ntimeout = 1\nallow = cat\n"
	                   "[group staff]\ntimeout = 2\nmode = untraced\n"
	                   "[group others]\ntimeout = 9\nallow = rm\n"
	                   "[user bo]\npids = 9\nallow = rm\n"
	                   "[default]\npids = 1\ntimeout = 9\nallow = ls\nmounts = /opt\n");

	ck_assert_uint_eq(profile->limits.pids.value, 3);
	ck_assert(profile->limits.pids.asked);
	ck_assert_uint_eq(profile->timeout_ms, 2000);
	ck_assert_str_eq(profile->workspace, "/srv/ann/100%");
	assert_list(&profile->mounts, "/home/ann/tools|/opt");
	ck_assert_int_eq(profile->options->mode, MODE_UNTRACED);
	ck_assert(admits(profile, "ls | cat"));
	ck_assert(!admits(profile, "rm x"));
}
END_TEST

START_TEST(inherit_drops_grants_only)
{
	auto_profile struct profile *profile =
		profile_of("[default]\nallow = ls\ndeny = cat x\nhide = keys\nmounts = /opt\nenv = "
	                   "CI\npids = 7\n"
	                   "[user ann]\nallow = cat\ninherit = no\n");

	ck_assert(!admits(profile, "ls"));
	ck_assert(admits(profile, "cat y"));
	ck_assert(!admits(profile, "cat x"));
	ck_assert(strv_contains(&profile->hide, "keys"));
	ck_assert(strv_contains(&profile->env, "TERM"));
	ck_assert(!strv_contains(&profile->env, "CI"));
	ck_assert_uint_eq(profile->mounts.len, 0);
	ck_assert_uint_eq(profile->limits.pids.value, 7);
}
END_TEST

START_TEST(case_matters_only_between_real_accounts)
{
	auto_profile struct profile *ann =
		profile_of("[user ANN]\nallow = ls, cat\n[group STAFF]\ndeny = cat\n");
	auto_policy struct policy *policy = parsed("[user root]\nallow = ls\n");
	auto_profile struct profile *other = NULL;
	auto_account struct account account;
	struct error err;

	ck_assert(admits(ann, "ls"));
	ck_assert(!admits(ann, "cat"));
	account_stand_in("Root", &account);
	ck_assert_int_eq(policy_resolve(policy, &account, &other, &err), 0);
	ck_assert(!admits(other, "ls"));
}
END_TEST

START_TEST(sets_expand_in_allow_deny_and_runs)
{
	auto_profile struct profile *profile = profile_of(
		"[default]\nallow = @all\ndeny = @Some\n[set all]\nallow = ls, @some\n"
		"[set some]\nallow = cat\n[set all]\nallow = wc\n[tool deploy]\nruns = @some\n");
	auto_buf struct buf packed = { 0 };

	ck_assert(admits(profile, "ls | wc"));
	ck_assert(!admits(profile, "cat"));
	ruleset_pack(profile->rules, &packed);
	ck_assert(memmem(packed.data, packed.len, "deploy", strlen("deploy")));
}
END_TEST

/* Expanding each use anew would take 2^100 steps. */
START_TEST(a_set_expands_once)
{
	auto_buf struct buf text = { 0 };

	buf_add_str(&text, "[default]\nallow = @s0\n[set s100]\nallow = ls\n");
	for (int i = 0; i < 100; i++)
		buf_printf(&text, "[set s%d]\nallow = @s%d, @s%d\n", i, i + 1, i + 1);

	auto_profile struct profile *profile = profile_of(text.data);

	ck_assert(admits(profile, "ls"));
}
END_TEST

START_TEST(flags_are_the_last_layer)
{
	auto_policy struct policy *policy = parsed("[user ann]\nallow = ls\npids = 3\ndeny = rm\n");
	auto_profile struct profile *before = resolved(policy);
	struct error err;

	ck_assert_int_eq(chdir("/usr"), 0);
	ck_assert_int_eq(policy_override(policy, "--allow", "allow", "cat, rm", &err), 0);
	ck_assert_int_eq(policy_override(policy, "--allow", "allow", "grep #x", &err), 0);
	ck_assert_int_eq(policy_override(policy, "--set", "pids", "4", &err), 0);
	ck_assert_int_eq(policy_override(policy, "--dir", "workspace", "share/..", &err), 0);

	auto_profile struct profile *profile = resolved(policy);

	ck_assert(admits(profile, "ls | cat | grep '#x'"));
	ck_assert(!admits(profile, "grep y"));
	ck_assert(!admits(profile, "rm x"));
	ck_assert_uint_eq(profile->limits.pids.value, 4);
	ck_assert_str_eq(profile->workspace, "/usr");
	ck_assert_str_ne(profile->digest, before->digest);
	ck_assert_int_eq(policy_override(policy, "--dir", "workspace", "/a/%u, b #c", &err), 0);

	auto_profile struct profile *literal = resolved(policy);

	ck_assert_str_eq(literal->workspace, "/a/%u, b #c");
	ck_assert_int_lt(policy_override(policy, "--deny", "deny", "@nope", &err), 0);
	assert_has(err.text, "--deny: unknown tool set");
	ck_assert_int_lt(policy_override(policy, "--set", "memroy", "1G", &err), 0);
	assert_has(err.text, "did you mean 'memory'?");
}
END_TEST

static const char *const spellings[] = {
	"Bash(ls:*),Read,Bash(cut -d, -f1)",
	"Bash(ls *) Edit mcp__a__b Bash(cut -d, -f1)",
	" \"Bash(ls:*)\",\n WebFetch(domain:a.example), Bash(cut -d, -f1) ",
};

START_TEST(allowed_tools_takes_commas_and_spaces)
{
	auto_policy struct policy *policy = parsed("");
	struct error err;

	ck_assert_int_eq(policy_override_claude(policy, "-t", RULE_ALLOW, spellings[_i], &err), 0);

	auto_profile struct profile *profile = resolved(policy);

	ck_assert(admits(profile, "ls -l | cut -d, -f1"));
	ck_assert(!admits(profile, "cut -f2"));
	ck_assert_int_lt(policy_override_claude(policy, "-t", RULE_ALLOW, "ls", &err), 0);
	assert_has(err.text, "Bash(ls:*)");
}
END_TEST

static void assert_environment(const char *text, const char *offers, const char *expected)
{
	auto_profile struct profile *profile = profile_of(text);
	auto_free char *copy = xstrdup(offers);
	auto_strv struct strv offered = { 0 };
	auto_strv struct strv env = { 0 };

	for (char *rest = copy; rest;)
		strv_add(&offered, strsep(&rest, " "));
	profile_environment(profile, "ann", "/w", &offered, &env);
	assert_list(&env, expected);
}

#define FIXED_TO_PAGER "HOME=" INSIDE_HOME "|LC_ALL=C|LOGNAME=ann|PAGER="
#define FIXED_REST "|PWD=/w|SHELL=/bin/bash|USER=ann"

START_TEST(environment_is_built_from_empty)
{
	assert_environment("", "TOKEN=1 LC_ALL=x LC_ALL=C PAGER=less TERMS=1 LC_ =",
	                   FIXED_TO_PAGER "cat|PATH=" INSIDE_BIN ":" IMAGE_PATH FIXED_REST);
	assert_environment("[default]\nenv = PAGER, PATH=/a:/b, B=1, B=2, B1=3",
	                   "LC_ALL=C PAGER=less",
	                   "B1=3|B=2|" FIXED_TO_PAGER "less|PATH=" INSIDE_BIN ":/a:/b" FIXED_REST);
}
END_TEST

START_TEST(wildcard_lets_in_nothing_that_steers_bash)
{
	assert_environment(
		"[default]\nenv = *, LD_*, BASH*",
		"A=1 LC_ALL=C PATH=/x HOME=/x BASH_ENV=x ENV=x LD_PRELOAD=x PAGER=x PS4=x "
		"BASH_FUNC_ls%%=x SHELLOPTS=x GCONV_PATH=x USER=x IFS=x",
		"A=1|" FIXED_TO_PAGER "cat|PATH=" INSIDE_BIN ":" IMAGE_PATH FIXED_REST);
}
END_TEST

START_TEST(help_tells_this_policy)
{
	auto_profile struct profile *profile = profile_of(
		"[default]\nallow = make test\ndeny = rm\nmounts = /opt/sdk\ntimeout = 90\n");
	auto_free char *help = profile_help(profile, "ann");
	const char *parts[] = { "make test", "Denied: rm", "/home/ann",   "/opt/sdk",     ".ssh",
		                "time: 90s", "No network", "126 refused", "ps, df and ss" };

	for (size_t i = 0; i < ARRAY_LEN(parts); i++)
		assert_has(help, parts[i]);
}
END_TEST

START_TEST(accounts_come_from_nss)
{
	auto_account struct account root = { 0 };
	struct account missing;
	struct error err;

	ck_assert_int_eq(account_by_uid(0, &root, &err), 0);
	ck_assert_str_eq(root.name, "root");
	ck_assert_uint_eq(root.gids[0], root.gid);
	ck_assert_str_eq(root.groups.items[0], "root");
	ck_assert_int_eq(account_by_name("no such account", &missing, &err), -ENOENT);
}
END_TEST

void unit_add_tests(TCase *tests)
{
	tcase_add_test(tests, defaults_are_those_of_the_manual);
	tcase_add_test(tests, layers_apply_in_order);
	tcase_add_test(tests, inherit_drops_grants_only);
	tcase_add_test(tests, case_matters_only_between_real_accounts);
	tcase_add_test(tests, sets_expand_in_allow_deny_and_runs);
	tcase_add_test(tests, a_set_expands_once);
	tcase_add_test(tests, flags_are_the_last_layer);
	tcase_add_loop_test(tests, allowed_tools_takes_commas_and_spaces, 0, ARRAY_LEN(spellings));
	tcase_add_test(tests, environment_is_built_from_empty);
	tcase_add_test(tests, wildcard_lets_in_nothing_that_steers_bash);
	tcase_add_test(tests, help_tells_this_policy);
	tcase_add_test(tests, accounts_come_from_nss);
}
