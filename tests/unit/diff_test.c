/* The parts of `sbsh diff` that need no container. */
#include <string.h>

#include "base/buf.h"
#include "diff/lines.h"
#include "unit.h"

#define SHORT_LINES_MAX 40

static void add_random_lines(struct buf *text, uint32_t count, uint32_t kinds)
{
	while (count-- > 0)
		buf_printf(text, "%u\n", unit_random(kinds));
}

static long longest_common(const struct lines *a, const struct lines *b)
{
	long table[SHORT_LINES_MAX + 1][SHORT_LINES_MAX + 1] = { 0 };

	for (long i = 0; i < a->len; i++) {
		for (long j = 0; j < b->len; j++) {
			long skipping = table[i][j + 1] > table[i + 1][j] ? table[i][j + 1]
			                                                  : table[i + 1][j];

			table[i + 1][j + 1] =
				a->items[i].hash == b->items[j].hash ? table[i][j] + 1 : skipping;
		}
	}
	return table[a->len][b->len];
}

/* Compares two random texts, and checks that what is left unchanged is the same on both sides. */
static void check_random(uint32_t lines_max, uint32_t kinds)
{
	struct buf texts[SIDE_COUNT] = { 0 };
	struct buf common[SIDE_COUNT] = { 0 };
	struct bytes bytes[SIDE_COUNT];
	struct lines lines[SIDE_COUNT];

	for (enum side side = OLD; side < SIDE_COUNT; side++) {
		add_random_lines(&texts[side], unit_random(lines_max + 1), kinds);
		bytes[side] = (struct bytes){ texts[side].data, texts[side].len };
	}
	lines_compare(bytes, lines);
	for (enum side side = OLD; side < SIDE_COUNT; side++)
		for (const struct line *at = lines[side].items;
		     at < lines[side].items + lines[side].len; at++)
			buf_add(&common[side], at->text.data, at->changed ? 0 : at->text.len);
	ck_assert(strcmp(buf_str(&common[OLD]), buf_str(&common[NEW])) == 0);
	if (lines_max <= SHORT_LINES_MAX)
		ck_assert_int_eq(lines[OLD].len - lines[OLD].changed,
		                 longest_common(&lines[OLD], &lines[NEW]));
	for (enum side side = OLD; side < SIDE_COUNT; side++) {
		buf_free(&texts[side]);
		buf_free(&common[side]);
		free(lines[side].items);
	}
}

START_TEST(short_texts_get_the_smallest_diff)
{
	for (int round = 0; round < 3000; round++)
		check_random(1 + unit_random(SHORT_LINES_MAX), 1 + unit_random(9));
}

START_TEST(long_texts_get_a_right_diff)
{
	for (int round = 0; round < 12; round++)
		check_random(4000, 1U << round * 2);
}

void unit_add_tests(TCase *tests)
{
	tcase_add_test(tests, short_texts_get_the_smallest_diff);
	tcase_add_test(tests, long_texts_get_a_right_diff);
}
