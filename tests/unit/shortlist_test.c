/* A shortlist must lead to the same rule as a walk through all of them. */
#include "verdict/index/shortlist.h"

#include "base/text.h"
#include "unit.h"
#include "verdict/options.h"

#define WORDS_MAX 4

static const char *const words[] = { "a", "ab", "b", "-x", "\xc3\xa9", "", "*", "a*", "*b" };
#define LITERAL_WORDS 6

static struct ruleset *make_rules(size_t count, bool numbered)
{
	struct ruleset *rules = ruleset_new(&(struct ruleset_options){ 0 });
	struct error err;

	for (size_t i = 0; i < count; i++) {
		auto_buf struct buf text = { 0 };

		buf_add_str(&text, "tool");
		if (numbered)
			buf_printf(&text, " run %zu *", i);
		for (size_t left = numbered ? 0 : 1 + unit_random(WORDS_MAX); left > 0; left--)
			buf_printf(&text, " %s''",
			           words[unit_random(unit_random(3) ? LITERAL_WORDS
			                                            : ARRAY_LEN(words))]);
		if (ruleset_add(rules, RULE_ALLOW, text.data, &(struct rule_source){ 0 }, &err) < 0)
			ck_abort_msg("%s", err.text);
	}
	return rules;
}

struct best {
	enum match match;
	const struct rule *rule;
};

static void weigh(struct best *best, const struct rule *rule, const struct subject *subject)
{
	enum match match = pattern_match(&rule->arguments, subject);

	if (match > best->match)
		*best = (struct best){ match, rule };
}

static uint32_t *pick(const struct ruleset *rules, const struct subject *subject)
{
	auto_buf struct buf list = { 0 };

	shortlist_build(rules, 1, &list);
	return shortlist_pick((const struct shortlist *)list.data, subject);
}

static enum match compare(const struct ruleset *rules, const struct subject *subject)
{
	auto_free uint32_t *picked = pick(rules, subject);
	struct best of_all = { 0 };
	struct best of_picked = { 0 };

	FOR_EACH_RULE(rule, rules)
		weigh(&of_all, rule, subject);
	for (size_t i = 0; picked[i]; i++)
		weigh(&of_picked, table_rule(rules, picked[i]), subject);
	if (of_all.rule != of_picked.rule)
		ck_abort_msg("the shortlist lacks %s", of_all.rule->text);
	return of_all.match;
}

START_TEST(it_finds_the_rule_that_a_full_walk_finds)
{
	size_t seen[MATCH_YES + 1] = { 0 };

	for (int round = 0; round < 8000; round++) {
		struct ruleset *rules = make_rules(round % 100 ? 16 : 200, false);
		const char *items[WORDS_MAX];
		struct arguments arguments = { items, unit_random(WORDS_MAX + 1), 0 };
		struct options_view view;

		for (size_t i = 0; i < arguments.count; i++)
			items[i] = words[unit_random(LITERAL_WORDS)];
		arguments.extent = unit_random(arguments.count ? 3 : 2);
		options_read(NULL, &arguments, &view);
		seen[compare(rules, round % 2 ? &view.for_allow : &view.for_deny)]++;
		options_view_free(&view);
		ruleset_free(rules);
	}
	for (size_t i = 0; i < ARRAY_LEN(seen); i++)
		ck_assert_uint_gt(seen[i], 300);
}

START_TEST(of_ten_thousand_rules_it_picks_a_few)
{
	struct ruleset *rules = make_rules(10000, true);
	struct options_view view;

	options_read(NULL, &(struct arguments){ (const char *[]){ "run", "9876", "x" }, 3, 0 },
	             &view);

	auto_free uint32_t *picked = pick(rules, &view.for_allow);
	const uint32_t expected[] = { 1, 10, 99, 988, 9877, 0 };

	for (size_t i = 0; i < ARRAY_LEN(expected); i++)
		ck_assert_uint_eq(picked[i], expected[i]);
	options_view_free(&view);
	ruleset_free(rules);
}

void unit_add_tests(TCase *tests)
{
	tcase_add_test(tests, it_finds_the_rule_that_a_full_walk_finds);
	tcase_add_test(tests, of_ten_thousand_rules_it_picks_a_few);
}
