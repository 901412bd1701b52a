/* A ruleset that is loaded from its index must decide as the one that was built from text. */
#include "base/contract.h"
#include "rule_fixture.h"
#include "verdict/index/index.h"
#include "verdict/line/line.h"
#include "verdict/tracing.h"

/* Enough to have directories listed, and a program's rules shortlisted. */
#define PADDING 300

static const char *const programs[] = { "ls",     "cat",  "rm",        "git",     "awk",
	                                "mawk",   "wc",   "busybox",   "./built", "./kitten",
	                                "absent", "sort", "./hard-rm", "%/bin/rm" };
static const char *const globs[] = { "*", "g*", "r*", "%/bin/m*", "./b*" };
static const char *const arguments[] = { "", "", " push", " push -f", " -C x push", " a", " a b" };
static const char *const patterns[] = { " *", " a*", " *b", " | sort", " > out" };

#define PICK(list) ((list)[unit_random(ARRAY_LEN(list))])

static void add_random_rule(struct buf *policy)
{
	static const char *const effects[] = { "", "", "", "!", "!", "?", "[xargs runs " };
	bool is_claude = unit_random(6) == 0;

	buf_printf(policy, ",%s%s", PICK(effects), is_claude ? "Bash(" : "");
	buf_add_str(policy, unit_random(4) ? PICK(programs) : PICK(globs));
	buf_add_str(policy, unit_random(4) ? PICK(arguments) : PICK(patterns));
	buf_add_str(policy, is_claude ? ":*)" : "");
}

/* Words that are computed are left out: any rule on its arguments may then fit a program. */
static char *random_line(void)
{
	auto_buf struct buf line = { 0 };

	buf_add_str(&line, PICK(programs));
	buf_add_str(&line, PICK(arguments));
	buf_add_str(&line, unit_random(4) ? "" : unit_random(2) ? " | sort" : " >out");
	return fixture_expand(line.data);
}

/* None of these fits any line. */
static void add_padding(struct buf *policy)
{
	for (int i = 0; i < PADDING; i++)
		buf_printf(policy, ",other%d,!tool%d,!%%/lib/tool%d/run,!%%/bin/tool%d,!git gc%d",
		           i, i, i, i, i);
}

static void note_finding(void *out, const struct line_finding *finding)
{
	buf_printf(out, "%d by %s (%s:%u); ", finding->answer, finding->rule ?: "no rule",
	           finding->source ? finding->source->file : "",
	           finding->source ? finding->source->line : 0);
}

/* Returns the status, and describes each command's verdict. */
static int explain(struct ruleset *rules, const char *line, bool with_message, struct buf *out)
{
	struct line_verdict verdict;

	line_explain(rules, line, note_finding, out, &verdict);

	int status = verdict.status;

	buf_printf(out, "status %d", status);
	if (with_message)
		buf_add_str(out, verdict.message ?: "");
	line_verdict_free(&verdict);
	return status;
}

static int compare(struct ruleset *plain, struct ruleset *indexed, const char *line,
                   bool with_message)
{
	auto_buf struct buf expected = { 0 };
	auto_buf struct buf got = { 0 };
	int status = explain(plain, line, with_message, &expected);

	explain(indexed, line, with_message, &got);
	if (!streq(got.data, expected.data))
		ck_abort_msg("%s: '%s' and not '%s'", line, got.data, expected.data);
	return status;
}

static void compare_summaries(const struct ruleset *plain, const struct ruleset *loaded)
{
	auto_buf struct buf expected = { 0 };
	auto_buf struct buf got = { 0 };
	auto_free char *expected_cause = tracing_cause(plain);
	auto_free char *cause = tracing_cause(loaded);

	ruleset_describe(plain, &expected);
	ruleset_describe(loaded, &got);
	ck_assert_str_eq(got.data, expected.data);
	ck_assert_str_eq(cause, expected_cause);
}

/* The plain rules are so few that each is tried in turn, and each denied name looked for. */
START_TEST(the_indexed_verdict_is_the_plain_one)
{
	size_t allowed = 0;
	size_t refused = 0;

	for (int round = 0; round < 40; round++) {
		auto_buf struct buf policy = { 0 };

		for (int i = 0; i < 10; i++)
			add_random_rule(&policy);

		struct ruleset *plain = fixture_build_rules("%/ws", policy.data);
		struct ruleset *loaded = fixture_rules(policy.data);

		add_padding(&policy);

		struct ruleset *padded = fixture_rules(policy.data);

		compare_summaries(plain, loaded);
		for (int i = 0; i < 30; i++) {
			auto_free char *line = random_line();

			compare(plain, loaded, line, true);
			++*(compare(plain, padded, line, false) ? &refused : &allowed);
		}
		ruleset_free(plain);
		ruleset_free(loaded);
		ruleset_free(padded);
	}
	ck_assert_uint_gt(allowed, 80);
	ck_assert_uint_gt(refused, 80);
}

static int status_by_index(struct ruleset *built, const char *line)
{
	struct ruleset *rules = ruleset_new(ruleset_options(built));
	auto_buf struct buf ignored = { 0 };

	ck_assert(index_load(rules, ruleset_index(built)));
	path_trust_set_test(rules, fixture_place);

	int status = explain(rules, line, false, &ignored);

	ruleset_free(rules);
	return status;
}

/* The command reaches the denied file by another name, which only a look at the files shows. */
START_TEST(one_index_stays_right_while_files_come_and_go)
{
	static const char *const denies[] = { "late", "%/bin/late", "la*", "%/bin/la*" };
	auto_buf struct buf policy = { 0 };

	buf_printf(&policy, "*,!%s", denies[_i]);
	add_padding(&policy);

	struct ruleset *built = fixture_build_rules("%/ws", policy.data);

	ck_assert_int_eq(status_by_index(built, "./built"), 0);
	ck_assert_int_eq(link("built", "../bin/late"), 0);
	ck_assert_int_eq(status_by_index(built, "./built"), STATUS_REFUSED);
	ck_assert_int_eq(unlink("../bin/late"), 0);
	ck_assert_int_eq(status_by_index(built, "./built"), 0);
	ruleset_free(built);
}

START_TEST(a_decision_reads_only_the_rules_that_it_needs)
{
	auto_buf struct buf policy = { 0 };
	auto_buf struct buf ignored = { 0 };
	size_t rules_read = 0;

	buf_add_str(&policy, "git");
	add_padding(&policy);

	struct ruleset *rules = fixture_rules(policy.data);

	ck_assert_int_eq(explain(rules, "git status", false, &ignored), 0);
	for (size_t i = 0; i < rules->rule_count; i++)
		rules_read += rules->rules[i] != NULL;
	ck_assert_uint_lt(rules_read, 10);
	ck_assert_uint_lt(rules->entries_in_memory, 10);
	ruleset_free(rules);
}

START_TEST(an_offset_out_of_bounds_ends_the_process)
{
	struct ruleset *built = fixture_build_rules("%/ws", "*,!rm");
	struct index *index = (struct index *)index_of(built);

	index->entries.at = index->size & ~3U;
	status_by_index(built, "rm");
}

void unit_add_tests(TCase *tests)
{
	tcase_add_unchecked_fixture(tests, fixture_create, fixture_remove);
	tcase_add_test(tests, the_indexed_verdict_is_the_plain_one);
	tcase_add_loop_test(tests, one_index_stays_right_while_files_come_and_go, 0, 4);
	tcase_add_test(tests, a_decision_reads_only_the_rules_that_it_needs);
	tcase_add_exit_test(tests, an_offset_out_of_bounds_ends_the_process, STATUS_FAILED);
}
