#include "prompt/splitter.h"

#include <string.h>

#include "base/contract.h"
#include "syntax/syntax.h"

void splitter_add(struct splitter *splitter, const char *text, size_t len)
{
	buf_drop_front(&splitter->text, splitter->start);
	splitter->start = 0;
	for (size_t at = 0; at < len; at++) {
		size_t run = strnlen(text + at, len - at);

		buf_add(&splitter->text, text + at, run);
		at += run;
	}
}

const char *splitter_rest(const struct splitter *splitter)
{
	return buf_str(&splitter->text) + splitter->start;
}

static void advance(struct splitter *splitter, size_t len)
{
	const char *text = splitter_rest(splitter);

	for (size_t i = 0; i < len; i++)
		splitter->lines_done += text[i] == '\n';
	splitter->start += len;
}

static void skip_empty_lines(struct splitter *splitter, bool at_end)
{
	for (;;) {
		const char *text = splitter_rest(splitter);
		const char *end = text + strspn(text, " \t");

		if (*end == '#')
			end = strchrnul(end, '\n');
		if (*end != '\n' && (*end || end == text || !at_end))
			return;
		advance(splitter, (size_t)(end - text) + (*end == '\n'));
	}
}

/* The length up to the end of the line that holds offset, or of the last whole line before it. */
static size_t window_at(const char *text, size_t len, size_t offset, bool at_end)
{
	const char *newline = offset < len ? memchr(text + offset, '\n', len - offset) : NULL;

	if (!newline && at_end)
		return len;
	if (!newline)
		newline = memrchr(text, '\n', len);
	return newline ? (size_t)(newline - text) + 1 : 0;
}

/* The length of the first command, or 0 if it goes on past len. */
static size_t first_command(const char *text, size_t len, unsigned flags)
{
	auto_arena struct arena arena = { 0 };
	struct syntax_error error;
	struct syntax_line line;

	switch (syntax_parse(&arena, text, len,
	                     SYNTAX_FIRST_COMMAND | (flags & SPLIT_EXTGLOB ? SYNTAX_EXTGLOB : 0),
	                     &line, &error)) {
	case SYNTAX_OK:
		return line.unfinished ? 0 : line.end;
	case SYNTAX_INCOMPLETE:
		return 0;
	default:
		return len;
	}
}

bool splitter_next(struct splitter *splitter, unsigned flags, struct piece *ret_piece)
{
	bool at_end = flags & SPLIT_AT_END;

	skip_empty_lines(splitter, at_end);

	const char *text = splitter_rest(splitter);
	size_t left = splitter->text.len - splitter->start;
	size_t window = 0;
	size_t len = 0;

	/* A window that doubles keeps the work linear, however many lines the command has. */
	for (size_t wider; !len && (wider = window_at(text, left, 2 * window, at_end)) > window;)
		len = first_command(text, window = wider, flags);

	bool is_last = len == 0;

	if (is_last && (left == 0 || (!at_end && left <= LINE_BYTES_MAX)))
		return false;
	if (is_last)
		len = left;
	*ret_piece = (struct piece){ xstrndup(text, len - (!is_last && text[len - 1] == '\n')),
		                     splitter->lines_done + 1, is_last };
	advance(splitter, len);
	return true;
}

bool splitter_is_within(const struct splitter *splitter)
{
	return splitter->start < splitter->text.len;
}

void splitter_free(struct splitter *splitter)
{
	buf_free(&splitter->text);
	splitter->start = 0;
}
