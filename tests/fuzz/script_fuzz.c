/*
 * Any bytes as a script on standard input. Each command is handed out once and in order, with the
 * number of its line, and nothing is left at the end.
 */
#include <string.h>

#include "fuzz.h"
#include "prompt/splitter.h"

struct progress {
	const char *rest;
	unsigned line;
};

/* What lies between commands is blanks, newlines and comments. */
static void skip_to(struct progress *progress, unsigned line)
{
	for (; progress->line < line && *progress->rest; progress->line++) {
		const char *text = progress->rest + strspn(progress->rest, " \t");
		const char *end = strchrnul(text, '\n');

		require(text == end || *text == '#');
		progress->rest = end + (*end == '\n');
	}
}

static void take_commands(struct splitter *splitter, unsigned flags, struct progress *progress)
{
	for (struct piece piece; splitter_next(splitter, flags, &piece); free(piece.text)) {
		size_t len = strlen(piece.text);

		skip_to(progress, piece.line);
		require(piece.line == progress->line);
		require(strncmp(progress->rest, piece.text, len) == 0);
		for (size_t i = 0; i <= len && *progress->rest; i++)
			progress->line += *progress->rest++ == '\n';
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	unsigned flags = size % 2 ? SPLIT_EXTGLOB : 0;
	auto_buf struct buf text = { 0 };
	struct splitter splitter = { 0 };

	for (size_t i = 0; i < size; i++)
		buf_add(&text, data + i, data[i] != '\0');

	struct progress progress = { buf_str(&text), 1 };

	for (struct bytes rest = { (const char *)data, size }; rest.len > 0;) {
		struct bytes piece = fuzz_take_piece(&rest);

		splitter_add(&splitter, piece.data, piece.len);
		take_commands(&splitter, flags, &progress);
	}
	take_commands(&splitter, flags | SPLIT_AT_END, &progress);
	require(!splitter_is_within(&splitter));
	skip_to(&progress, UINT32_MAX);
	splitter_free(&splitter);
	return 0;
}
