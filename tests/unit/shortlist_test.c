/* A shortlist must lead to the same rule as a walk through all of them. */
#include "verdict/shortlist.h"

#include "base/text.h"
#include "unit.h"
#include "verdict/options.h"

#define WORDS_MAX 4

static const char *const words[] = { "a", "ab", "b", "-x", "\xc3\xa9", "", "*", "a*", "*b" };
#define LITERAL_WORDS 6

static const struct rule *make_rules(struct arena *arena, size_t count, bool numbered)
{
	struct rule *rules = arena_alloc(arena, count * sizeof(*rules));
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
		if (rule_parse(arena, text.data, "/", &rules[i], &err) < 0)
			ck_abort_msg("%s", err.text);
		rules[i].next_in_entry = i + 1 < count ? &rules[i + 1] : NULL;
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

static enum match compare(const struct rule *rules, const struct shortlist *list,
                          const struct subject *subject)
{
	auto_free const struct rule **picked = shortlist_pick(list, subject);
	struct best of_all = { 0 };
	struct best of_picked = { 0 };

	for (const struct rule *rule = rules; rule; rule = rule->next_in_entry)
		weigh(&of_all, rule, subject);
	for (size_t i = 0; picked[i]; i++)
		weigh(&of_picked, picked[i], subject);
	if (of_all.rule != of_picked.rule)
		ck_abort_msg("the shortlist lacks %s", of_all.rule->text);
	return of_all.match;
}

START_TEST(it_finds_the_rule_that_a_full_walk_finds)
{
	size_t seen[MATCH_YES + 1] = { 0 };

	for (int round = 0; round < 8000; round++) {
		auto_arena struct arena arena = { 0 };
		const struct rule *rules = make_rules(&arena, round % 100 ? 16 : 200, false);
		const char *items[WORDS_MAX];
		struct arguments arguments = { items, unit_random(WORDS_MAX + 1), 0 };
		struct options_view view;

		for (size_t i = 0; i < arguments.count; i++)
			items[i] = words[unit_random(LITERAL_WORDS)];
		arguments.extent = unit_random(arguments.count ? 3 : 2);
		options_read(NULL, &arguments, &view);
		seen[compare(rules, shortlist_new(&arena, rules),
		             round % 2 ? &view.for_allow : &view.for_deny)]++;
		options_view_free(&view);
	}
	for (size_t i = 0; i < ARRAY_LEN(seen); i++)
		ck_assert_uint_gt(seen[i], 300);
}

START_TEST(of_ten_thousand_rules_it_picks_a_few)
{
	auto_arena struct arena arena = { 0 };
	const struct rule *rules = make_rules(&arena, 10000, true);
	struct options_view view;

	options_read(NULL, &(struct arguments){ (const char *[]){ "run", "9876", "x" }, 3, 0 },
	             &view);

	auto_free const struct rule **picked =
		shortlist_pick(shortlist_new(&arena, rules), &view.for_allow);
	const struct rule *expected[] = { rules,       rules + 9,    rules + 98,
		                          rules + 987, rules + 9876, NULL };

	for (size_t i = 0; i < ARRAY_LEN(expected); i++)
		ck_assert_ptr_eq(picked[i], expected[i]);
	options_view_free(&view);
}

void unit_add_tests(TCase *tests)
{
	tcase_add_test(tests, it_finds_the_rule_that_a_full_walk_finds);
	tcase_add_test(tests, of_ten_thousand_rules_it_picks_a_few);
}
