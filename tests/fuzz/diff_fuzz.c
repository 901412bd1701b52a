/* Any bytes as what `sbsh diff` reads in a workspace: .gitignore and two texts. */
#include "base/text.h"
#include "diff/ignore.h"
#include "diff/lines.h"
#include "fuzz.h"

/* Whatever came before, the last pattern decides. */
static void check_ignores(struct bytes input)
{
	auto_free char *path = xstrndup(input.data, input.len < 40 ? input.len : 40);
	struct ignores ignores = { 0 };

	fuzz_put("first", input);
	fuzz_put("last", (struct bytes){ "a/b\n!c\n", strlen("a/b\n!c\n") });
	ignores_read(&ignores, fuzz_dir_fd(), "first", "");
	ignores_match(&ignores, path, input.len % 2);
	ignores_read(&ignores, fuzz_dir_fd(), "last", "");
	require(ignores_match(&ignores, "a/b", false) && !ignores_match(&ignores, "a/c", true));
	ignores_truncate(&ignores, 0);
}

/* Each side's lines make up its text, and those that are unchanged are the same on both. */
static void check_comparison(struct bytes input)
{
	struct bytes old = fuzz_take_until(&input, '|');
	const struct bytes texts[SIDE_COUNT] = { old, input };
	struct buf common[SIDE_COUNT] = { 0 };
	struct lines lines[SIDE_COUNT];

	lines_compare(texts, lines);
	for (enum side side = OLD; side < SIDE_COUNT; side++) {
		auto_buf struct buf whole = { 0 };

		for (long i = 0; i < lines[side].len; i++) {
			const struct line *line = &lines[side].items[i];

			buf_add(&whole, line->text.data, line->text.len);
			buf_add(&common[side], line->text.data, line->changed ? 0 : line->text.len);
		}
		require(bytes_equal(fuzz_bytes_of(&whole), texts[side]));
		free(lines[side].items);
	}
	require(bytes_equal(fuzz_bytes_of(&common[OLD]), fuzz_bytes_of(&common[NEW])));
	buf_free(&common[OLD]);
	buf_free(&common[NEW]);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct bytes input = { (const char *)data, size };

	check_ignores(input);
	check_comparison(input);
	return 0;
}
