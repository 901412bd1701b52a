#include "verdict/network/urlpath.h"

#include <ctype.h>

#include "base/text.h"

static int hex_value(char digit)
{
	if (!isxdigit((unsigned char)digit))
		return -1;
	return digit <= '9' ? digit - '0' : (digit | 0x20) - 'a' + 10;
}

/* The byte that the escape at the start of text stands for, or -1. */
static int escaped_byte(const char *text, size_t len)
{
	if (len < 3 || text[0] != '%' || hex_value(text[1]) < 0 || hex_value(text[2]) < 0)
		return -1;
	return hex_value(text[1]) * 16 + hex_value(text[2]);
}

void url_add_decoded(struct buf *out, const char *text, size_t len)
{
	const char *end = text + len;

	for (const char *sign; (sign = memchr(text, '%', (size_t)(end - text)));) {
		int byte = escaped_byte(sign, (size_t)(end - sign));

		buf_add(out, text, (size_t)(sign - text));
		buf_add_char(out, (char)(byte < 0 ? '%' : byte));
		text = sign + (byte < 0 ? 1 : 3);
	}
	buf_add(out, text, (size_t)(end - text));
}

char *url_path_canonical(const char *path, size_t len)
{
	auto_buf struct buf out = { 0 };

	for (size_t at = 0; at < len; at++) {
		if (path[at] != '%') {
			buf_add_char(&out, path[at]);
			continue;
		}

		int byte = escaped_byte(path + at, len - at);

		if (byte < 0)
			return NULL;
		if (byte && byte < 0x80 && (isalnum(byte) || strchr("-._~", byte)))
			buf_add_char(&out, (char)byte);
		else
			buf_printf(&out, "%%%02X", (unsigned)byte);
		at += 2;
	}
	return buf_take(&out);
}

/* Decodes escapes until none is left, as a chain of careless servers might. */
static void decode_fully(const char *path, struct buf *out)
{
	for (; *path; path++) {
		int byte;

		buf_add_char(out, *path);
		while (out->len >= 3 && (byte = escaped_byte(out->data + out->len - 3, 3)) >= 0) {
			buf_resize(out, out->len - 3);
			buf_add_char(out, (char)byte);
		}
	}
}

/* Whether some server could take a segment for "..". strchr() counts NUL among the ends. */
static bool may_climb(const char *path)
{
	auto_buf struct buf plain = { 0 };

	decode_fully(path, &plain);
	for (size_t at = 0; at + 2 < plain.len; at++) {
		const char *here = plain.data + at;

		if (strchr("/\\", here[0]) && here[1] == '.' && here[2] == '.' &&
		    strchr("/\\;?# \t", here[3]))
			return true;
	}
	return false;
}

/* Whether servers agree on where the segments of a canonical path begin and end. */
static bool has_clear_segments(const char *path)
{
	return !strpbrk(path, "%\\;") && !strstr(path, "//");
}

static char *remove_dot_segments(const char *path)
{
	struct buf out = { 0 };

	while (*path) {
		size_t len = 1 + strcspn(path + 1, "/");
		bool stays = len == 2 && path[1] == '.';
		bool climbs = len == 3 && path[1] == '.' && path[2] == '.';

		if (climbs && out.len)
			buf_resize(&out, (size_t)(strrchr(out.data, '/') - out.data));
		if (!stays && !climbs)
			buf_add(&out, path, len);
		else if (!path[len])
			buf_add_char(&out, '/');
		path += len;
	}
	return buf_take(&out);
}

static bool glob_matches(const char *pattern, const char *text)
{
	const char *after_star = NULL;
	const char *retry = NULL;

	while (*text) {
		if (*pattern == '*') {
			after_star = ++pattern;
			retry = text;
		} else if (*pattern == *text) {
			pattern++;
			text++;
		} else if (after_star) {
			pattern = after_star;
			text = ++retry;
		} else {
			return false;
		}
	}
	return !pattern[strspn(pattern, "*")];
}

bool url_path_matches(const char *pattern, const char *target)
{
	auto_free char *path = url_path_canonical(target, strcspn(target, "?"));

	if (!path || path[0] != '/' || strchr(path, '#') || !glob_matches(pattern, path))
		return false;
	if (may_climb(path) && !has_clear_segments(path))
		return false;

	auto_free char *resolved = remove_dot_segments(path);

	return glob_matches(pattern, resolved);
}

/* The path without its query, fully decoded, in lower case, with a slash for whatever may end a
 * segment. */
static char *folded(const char *target)
{
	auto_free char *path = xstrndup(target, strcspn(target, "?"));
	struct buf out = { 0 };

	decode_fully(path, &out);
	for (size_t i = 0; i < out.len; i++)
		out.data[i] =
			(char)(strchr("\\?#", out.data[i]) ? '/'
		                                           : tolower((unsigned char)out.data[i]));
	return buf_take(&out);
}

/* Drops parameters, dots and blanks at the end of a segment, and then empty segments. */
static char *bare_segments(const char *path)
{
	struct buf out = { 0 };

	while (*path) {
		path += strspn(path, "/");

		size_t len = strcspn(path, "/;");

		while (len > 0 && strchr(". \t", path[len - 1]))
			len--;
		if (len > 0)
			buf_printf(&out, "/%.*s", (int)len, path);
		path += strcspn(path, "/");
	}
	return buf_take(&out);
}

char *url_path_denied_pattern(const char *path)
{
	auto_free char *plain = folded(path);
	auto_free char *resolved = remove_dot_segments(plain);
	auto_free char *pattern = bare_segments(resolved);
	size_t len = strlen(pattern);

	while (len >= 2 && text_after(pattern + len - 2, "/*"))
		len -= 2;
	return len > 0 ? xstrndup(pattern, len) : NULL;
}

static bool matches_at_or_below(const char *pattern, const char *path)
{
	auto_free char *below = xasprintf("%s/*", pattern);
	auto_free char *bare = bare_segments(path);

	return glob_matches(pattern, path) || glob_matches(below, path) ||
	       glob_matches(pattern, bare) || glob_matches(below, bare);
}

static size_t count_slashes(const char *path)
{
	size_t count = 0;

	for (; *path && *path != '?'; path++)
		count += *path == '/';
	return count;
}

bool url_path_is_denied(const char *pattern, const char *target)
{
	auto_free char *path = url_path_canonical(target, strcspn(target, "?"));
	auto_free char *plain = folded(target);

	/* Servers have too many readings of these to try them all. */
	if (!path || (may_climb(path) && !has_clear_segments(path)) ||
	    (strchr(plain, ';') && count_slashes(plain) != count_slashes(target)))
		return true;

	auto_free char *resolved = remove_dot_segments(plain);

	return matches_at_or_below(pattern, plain) || matches_at_or_below(pattern, resolved);
}

bool url_path_may_climb(const char *target)
{
	auto_free char *path = xstrndup(target, strcspn(target, "?"));

	return may_climb(path);
}

bool url_path_mentions(const char *target, const char *word)
{
	auto_free char *plain = folded(target);

	return strstr(plain, word);
}
