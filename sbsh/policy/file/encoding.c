#include "policy/file/encoding.h"

#include <iconv.h>

#include "base/text.h"

/* A NULL replacement refuses the character even in a comment, whose end it would disguise. */
static const struct {
	const char *saved;
	const char *meant;
} replacements[] = {
	{ "\r\r\n", "\n" }, { "\r\n", "\n" },   { "\r", "\n" },    { "\ufeff", "" },
	{ "\u00a0", " " },  { "\u2007", " " },  { "\u202f", " " }, { "\xc2\x85", NULL },
	{ "\u2028", NULL }, { "\u2029", NULL }, { "\v", NULL },    { "\f", NULL },
};

/* A rule with one of these characters would never match. Those without a remedy are invisible. */
static const struct {
	uint32_t first;
	uint32_t last;
	const char *remedy;
} lookalikes[] = {
	{ 0x2018, 0x201f, "type a straight quote instead" },
	{ 0x2010, 0x2015, "type - or -- instead" },
	{ 0x2212, 0x2217, "type its ASCII form instead" },
	{ 0x3000, 0x3001, "type its ASCII form instead" },
	{ 0xff01, 0xff5e, "type its ASCII form instead" },
	{ 0x01, 0x1f, NULL },
	{ 0x7f, 0xa0, NULL },
	{ 0xad, 0xad, NULL },
	{ 0x2000, 0x200f, NULL },
	{ 0x2028, 0x202f, NULL },
	{ 0x205f, 0x206f, NULL },
};

static bool is_ordinary(char byte)
{
	return (byte >= ' ' && byte <= '~') || byte == '\t';
}

static bool is_utf16(const char *bytes, size_t len)
{
	return len >= 2 && (memcmp(bytes, "\xff\xfe", 2) == 0 || memcmp(bytes, "\xfe\xff", 2) == 0);
}

static bool convert_utf16(const char *bytes, size_t len, struct buf *out)
{
	iconv_t converter = iconv_open("UTF-8", "UTF-16");
	size_t room = len * 2;
	char *from = (char *)bytes;
	char *to = buf_reserve(out, room);

	if ((long)converter == -1)
		return false;

	bool done = iconv(converter, &from, &len, &to, &room) != (size_t)-1;

	iconv_close(converter);
	buf_resize(out, (size_t)(to - out->data));
	return done;
}

/* Appends what the text's first character means. Returns its length, or 0 if it is refused. */
static size_t replace_first(const char *text, size_t len, struct buf *out)
{
	for (size_t i = 0; i < ARRAY_LEN(replacements) && !is_ordinary(*text); i++) {
		size_t size = strlen(replacements[i].saved);

		if (size > len || memcmp(text, replacements[i].saved, size) != 0)
			continue;
		if (!replacements[i].meant)
			return 0;
		buf_add_str(out, replacements[i].meant);
		return size;
	}
	buf_add_char(out, *text);
	return *text ? 1 : 0;
}

static struct position end_of(const char *file, const struct buf *text)
{
	struct position position = { file, 1 };

	for (size_t i = 0; i < text->len; i++)
		position.line += text->data[i] == '\n';
	return position;
}

int encoding_normalise(const char *file, const char *bytes, size_t len, struct buf *out,
                       struct error *err)
{
	auto_buf struct buf converted = { 0 };

	if (is_utf16(bytes, len)) {
		if (!convert_utf16(bytes, len, &converted))
			return fault_at(err, end_of(file, &converted),
			                "this is not valid UTF-16; save the file as UTF-8");
		bytes = buf_str(&converted);
		len = converted.len;
	}
	for (size_t at = 0, size; at < len; at += size) {
		size = replace_first(bytes + at, len - at, out);
		if (size == 0)
			return fault_at(err, end_of(file, out),
			                "%s; save the file as plain UTF-8 text",
			                bytes[at] ? "an unusual line break" : "a NUL byte");
	}
	return 0;
}

int encoding_check(const char *text, struct error *err)
{
	for (const char *at = text; *at;) {
		uint32_t code = 0;
		size_t size = is_ordinary(*at) ? 1 : text_decode(at, strnlen(at, 4), &code);

		if (size == 0)
			return error_msg(err, "'%.80s' is not UTF-8; save the file as UTF-8", text);
		/* Emoji and several scripts are spelled with joiners. */
		if ((code == 0x200c || code == 0x200d) && at > text && !is_ordinary(at[-1]))
			code = 0;
		for (size_t i = 0; code && i < ARRAY_LEN(lookalikes); i++) {
			if (code < lookalikes[i].first || code > lookalikes[i].last)
				continue;
			if (lookalikes[i].remedy)
				return error_msg(err, "'%.80s' has the typographic sign %.*s; %s",
				                 text, (int)size, at, lookalikes[i].remedy);
			return error_msg(
				err, "'%.80s' has an invisible character at byte %td; retype it",
				text, at - text + 1);
		}
		at += size;
	}
	return 0;
}
