#include <fnmatch.h>

#include "rule_fixture.h"
#include "verdict/pattern.h"

static void add_random(struct buf *out, const char *alphabet, uint32_t max)
{
	for (uint32_t len = unit_random(max + 1); len > 0; len--)
		buf_add_char(out, alphabet[unit_random((uint32_t)strlen(alphabet))]);
}

START_TEST(wildcards_agree_with_fnmatch)
{
	for (int round = 0; round < 50000; round++) {
		auto_buf struct buf glob = { 0 };
		auto_buf struct buf text = { 0 };

		add_random(&glob, "ab*", 7);
		add_random(&text, "ab", 9);

		auto_free char *bytes = xstrdup(buf_str(&glob));

		for (char *star = bytes; (star = strchr(star, '*'));)
			*star = WILDCARD;
		if (pattern_match_text(&(struct pattern){ bytes, glob.len, false },
		                       buf_str(&text)) !=
		    (fnmatch(buf_str(&glob), buf_str(&text), 0) == 0))
			ck_abort_msg("'%s' on '%s'", buf_str(&glob), buf_str(&text));
	}
}
END_TEST

START_TEST(many_wildcards_do_not_backtrack)
{
	auto_buf struct buf pattern = { 0 };
	auto_buf struct buf text = { 0 };

	for (int i = 0; i < 1000; i++)
		buf_printf(&pattern, "a%c", WILDCARD);
	buf_add_char(&pattern, 'b');
	for (int i = 0; i < 100000; i++)
		buf_add_char(&text, 'a');
	ck_assert(!pattern_match_text(&(struct pattern){ pattern.data, pattern.len, false },
	                              text.data));
}
END_TEST

START_TEST(bad_rules_are_errors)
{
	static const char *const texts[] = { "", " ", "Bash(ls", "Bash(", "ls 'a", "ls \x01" };
	static const char *const tools[][3] = {
		{ "x", "run", "ls" },      { "x*", "runs", "ls" },
		{ "x", "options", "C" },   { "x", "multicall", "no" },
		{ "x", "files", "lib/x" }, { "x", "subcommand_runs", "ls" },
	};
	struct ruleset *rules = fixture_build_rules("%/ws", "");
	struct rule_source source = { "test.conf", 1, NULL };
	struct error err;

	for (size_t i = 0; i < ARRAY_LEN(texts); i++)
		ck_assert_int_lt(ruleset_add(rules, RULE_DENY, texts[i], &source, &err), 0);
	for (size_t i = 0; i < ARRAY_LEN(tools); i++)
		ck_assert_int_lt(ruleset_add_tool(rules, tools[i][0], tools[i][1], tools[i][2],
		                                  &source, &err),
		                 0);
	ruleset_free(rules);
}
END_TEST

/* A policy, and words of its one warning; NULL for none. */
static const char *const reviews[][2] = {
	{ "ls,git log *,bash,awk,sed,!python3", NULL },
	{ "python3 -m pytest *", NULL },
	{ "grep a|b,Bash(find . -exec ls {} \\;),Bash(grep 'a|$b')", NULL },
	{ "ls,*", "test.conf:2: '*' allows every program" },
	{ "python3.11", "interpreter" },
	{ "Bash(node*)", "interpreter" },
	{ "python3 -c *", "interpreter" },
	{ ".venv/bin/python *", "interpreter" },
	{ "make test", "runs = *" },
	{ "Bash(* --version),!make", "any program on the PATH" },
	{ "!Bash(curl * | bash)", "has shell syntax" },
	{ "Bash(*>.env*)", "can never match" },
	{ "ls $HOME", "can never match" },
	{ "Bash(LD_PRELOAD=*)", "names no program" },
	{ "rm a,!rm", "a deny covers" },
	{ "Bash(A=1 ls)", "variables" },
	{ "Bash(time:*)", "less than in Claude Code" },
	{ "Bash(xargs cat:*),xargs", NULL },
	{ "learn:", "mode = learn" },
	{ "untraced:", "mode = untraced" },
};

START_TEST(review_flags_what_misleads)
{
	struct ruleset *rules = fixture_rules(reviews[_i][0]);
	auto_strv struct strv warnings = { 0 };

	ruleset_review(rules, &warnings);
	ck_assert_msg(warnings.len == (reviews[_i][1] != NULL), "%zu warnings for %s", warnings.len,
	              reviews[_i][0]);
	if (reviews[_i][1])
		ck_assert_msg(strstr(warnings.items[0], reviews[_i][1]), "%s", warnings.items[0]);
	ruleset_free(rules);
}
END_TEST

START_TEST(descriptions_group_rules_by_program)
{
	struct ruleset *rules =
		fixture_rules("ls,git log *,Bash(git status),ls -l,tools/*,!rm -r *");
	auto_buf struct buf text = { 0 };

	ruleset_describe(rules, &text);
	ck_assert_str_eq(text.data, "Allowed: ./tools/*, ls\n"
	                            "Allowed only in these forms (* is any text):\n"
	                            "  git log *, git status\n"
	                            "Denied: rm -r *\n");
	ruleset_free(rules);
}
END_TEST

START_TEST(descriptions_fold_many_forms_and_omit_what_is_denied)
{
	struct ruleset *rules =
		fixture_rules("cat,git log *,git diff *,git show *,git tag,git tag -l *,"
	                      "git tag -n,git stash list,git version,git gc *,!git gc *,!cat");
	auto_buf struct buf text = { 0 };

	ruleset_describe(rules, &text);
	ck_assert_str_eq(text.data, "Allowed only in these forms (* is any text):\n"
	                            "  git (diff, log, show) *\n"
	                            "  git stash list, git tag, git tag (-l *, -n), git version\n"
	                            "Denied: cat, git gc *\n");
	ruleset_free(rules);
}
END_TEST

START_TEST(packing_keeps_everything_and_rejects_a_part)
{
	struct ruleset *rules = fixture_rules("learn:ls,Bash(xargs cat:*),!git push *");
	auto_buf struct buf packed = { 0 };
	auto_buf struct buf again = { 0 };

	ruleset_pack(rules, &packed);
	ruleset_free(rules);

	struct reader in = reader_of(packed.data, packed.len);

	rules = ruleset_unpack(&in);
	ck_assert(rules && reader_finish(&in));
	ck_assert_int_eq(ruleset_options(rules)->mode, MODE_LEARN);
	ruleset_pack(rules, &again);
	ck_assert_uint_eq(again.len, packed.len);
	ck_assert_mem_eq(again.data, packed.data, packed.len);
	ruleset_free(rules);
	for (size_t len = 0; len < packed.len; len++) {
		in = reader_of(packed.data, len);
		ck_assert_ptr_null(ruleset_unpack(&in));
	}
}
END_TEST

void unit_add_tests(TCase *tests)
{
	tcase_add_unchecked_fixture(tests, fixture_create, fixture_remove);
	tcase_add_test(tests, wildcards_agree_with_fnmatch);
	tcase_add_test(tests, many_wildcards_do_not_backtrack);
	tcase_add_test(tests, bad_rules_are_errors);
	tcase_add_loop_test(tests, review_flags_what_misleads, 0, ARRAY_LEN(reviews));
	tcase_add_test(tests, descriptions_group_rules_by_program);
	tcase_add_test(tests, descriptions_fold_many_forms_and_omit_what_is_denied);
	tcase_add_test(tests, packing_keeps_everything_and_rejects_a_part);
}
