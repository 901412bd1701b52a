#include "base/secret/wrapping.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>
#include <sys/param.h>

#include "base/alloc.h"

/* Room for deep indentation. */
#define WRAP_BYTES_MAX 96
#define LONG_WORD_BYTES 16

/* A backslash alone, which comes last, continues a line or escapes a slash or another escape. */
static const struct piece {
	const char *text;
	bool ends_line;
} pieces[] = {
	{ "\n", true },       { "\r", false },   { " ", false },     { "\t", false },
	{ "\\n", true },      { "\\r", false },  { "\\t", false },   { "\\u000a", true },
	{ "\\u000d", false }, { "%0a", true },   { "%0d", false },   { "&#10;", true },
	{ "&#13;", false },   { "&#xa;", true }, { "&#xd;", false }, { "\\", false },
};

/* Whether text has the first len bytes of the piece. Hex digits may be in either case. */
static bool has_piece(const char *text, const struct piece *piece, size_t len)
{
	if (text[0] != piece->text[0])
		return false;
	return len > 2 ? strncasecmp(text, piece->text, len) == 0
	               : len < 2 || text[1] == piece->text[1];
}

size_t wrap_len(const char *text, size_t len)
{
	size_t lines = 0;
	size_t at = 0;

	for (size_t i = 0; at < len && i < ARRAY_LEN(pieces);) {
		size_t size = MIN(strlen(pieces[i].text), len - at);

		if (!has_piece(text + at, &pieces[i], size)) {
			i++;
			continue;
		}
		at += size;
		lines += pieces[i].ends_line && !pieces[i].text[size];
		/* An empty line ends the text, as it ends an event in a stream of them. */
		if (lines > 1 || at > WRAP_BYTES_MAX)
			return 0;
		i = 0;
	}
	return at;
}

/* The piece that ends at text + end, if any. At the end of the text, its start is enough. */
static const struct piece *piece_before(const char *text, size_t end, bool may_be_cut,
                                        size_t *ret_size)
{
	for (const struct piece *piece = pieces; piece < pieces + ARRAY_LEN(pieces); piece++) {
		size_t whole = strlen(piece->text);

		for (size_t size = whole; size >= (may_be_cut ? 1 : whole); size--) {
			if (size <= end && has_piece(text + end - size, piece, size)) {
				*ret_size = size;
				return piece;
			}
		}
	}
	return NULL;
}

static bool is_digit(unsigned char byte)
{
	return isalnum(byte) || (byte && strchr("+/-_", byte));
}

static bool ends_in_long_word(const char *text, size_t end)
{
	size_t len = 0;

	while (len < end && len < LONG_WORD_BYTES && is_digit((unsigned char)text[end - len - 1]))
		len++;
	return len == LONG_WORD_BYTES;
}

/* The length of the wrap that ends at text + end. The blanks between words of prose are none. */
static size_t wrap_before(const char *text, size_t end, bool may_be_cut)
{
	const struct piece *piece;
	bool is_blank = true;
	size_t lines = 0;
	size_t len = 0;

	for (size_t size; len <= WRAP_BYTES_MAX &&
	                  (piece = piece_before(text, end - len, may_be_cut && !len, &size));
	     len += size) {
		lines += piece->ends_line && !piece->text[size];
		is_blank = is_blank && isblank((unsigned char)piece->text[0]);
	}
	if (is_blank && !ends_in_long_word(text, end - len))
		return 0;
	return lines > 1 || len > WRAP_BYTES_MAX ? 0 : len;
}

size_t wrapped_base64_tail(const char *text, size_t len, size_t digits_max)
{
	size_t capitals = 0;
	size_t digits = 0;
	size_t start = len;

	while (digits < digits_max) {
		size_t end = start - wrap_before(text, start, start == len);
		unsigned char digit = end > 0 ? (unsigned char)text[end - 1] : 0;

		if (!is_digit(digit))
			break;
		capitals += isupper(digit) != 0;
		digits++;
		start = end - 1;
	}
	/* Words, names and numbers are not held up. */
	return capitals > 1 && capitals < digits ? len - start : 0;
}
