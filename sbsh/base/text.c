#include "base/text.h"

#include <ctype.h>

#define IMAGE_NAME_MAX 512

static bool is_continuation(char byte)
{
	return ((unsigned char)byte & 0xc0) == 0x80;
}

static size_t announced_len(char first)
{
	unsigned char byte = (unsigned char)first;

	if (byte < 0x80)
		return 1;
	if (byte < 0xc2 || byte > 0xf4)
		return 0;
	return 2U + (byte >= 0xe0) + (byte >= 0xf0);
}

size_t text_decode(const char *text, size_t len, uint32_t *ret_code)
{
	static const uint32_t least[] = { 0, 0, 0x80, 0x800, 0x10000 };
	size_t size = announced_len(text[0]);
	uint32_t code = (unsigned char)text[0];

	if (size == 0 || size > len)
		return 0;
	if (size > 1)
		code &= 0xffU >> (size + 1);
	for (size_t i = 1; i < size; i++) {
		if (!is_continuation(text[i]))
			return 0;
		code = code << 6 | ((unsigned char)text[i] & 0x3fU);
	}
	if (code < least[size] || code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff))
		return 0;
	*ret_code = code;
	return size;
}

/* The length of the run of ASCII that text starts with, rounded down to whole words. */
static size_t ascii_words(const char *text, size_t len)
{
	size_t at = 0;

	for (uint64_t word; len - at >= sizeof(word); at += sizeof(word)) {
		memcpy(&word, text + at, sizeof(word));
		if (word & 0x8080808080808080)
			break;
	}
	return at;
}

bool text_is_utf8(const char *text, size_t len)
{
	uint32_t code;

	for (size_t at = 0, size; at < len; at += size) {
		size = ascii_words(text + at, len - at) ?: text_decode(text + at, len - at, &code);
		if (size == 0)
			return false;
	}
	return true;
}

size_t text_whole_chars(const char *text, size_t len)
{
	for (size_t back = 1; back < 4 && back <= len; back++)
		if (!is_continuation(text[len - back]))
			return announced_len(text[len - back]) > back ? len - back : len;
	return len;
}

/* Control characters, and those that break a line, reorder the text around them or hide in it. */
static bool is_obeyed(uint32_t code)
{
	return code < 0x20 || (code >= 0x7f && code < 0xa0) || (code >= 0x2028 && code <= 0x202e) ||
	       (code >= 0x2060 && code <= 0x2069) || code == 0x061c || code == 0x200b ||
	       code == 0x200e || code == 0x200f || (code >= 0xe0000 && code <= 0xe007f);
}

void text_add_visible(struct buf *out, const char *text, size_t len)
{
	for (size_t at = 0; at < len;) {
		uint32_t code;
		size_t size = text_decode(text + at, len - at, &code);

		if (size > 0 && !is_obeyed(code)) {
			buf_add(out, text + at, size);
			at += size;
			continue;
		}
		if (text[at] == '\n' || text[at] == '\t')
			buf_add_str(out, text[at] == '\n' ? "\\n" : "\\t");
		else
			buf_printf(out, "\\x%02x", (unsigned char)text[at]);
		at++;
	}
}

void text_add_quoted(struct buf *out, const char *word)
{
	static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
				    "0123456789_-+=.,/:@%";

	if (word[0] && !word[strspn(word, plain)]) {
		buf_add_str(out, word);
		return;
	}
	buf_add_char(out, '\'');
	for (; *word; word++) {
		if (*word == '\'')
			buf_add_str(out, "'\\''");
		else
			buf_add_char(out, *word);
	}
	buf_add_char(out, '\'');
}

bool text_is_image_name(const char *name)
{
	size_t len = strlen(name);

	for (size_t i = 0; i < len; i++)
		if (!isalnum((unsigned char)name[i]) && (i == 0 || !strchr("._-:/@", name[i])))
			return false;
	return len > 0 && len <= IMAGE_NAME_MAX && name[len - 1] != '/' && !strstr(name, "/.") &&
	       !strstr(name, "//");
}
