#include "policy/file/encoding.h"

#include <iconv.h>

#include "base/text.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define DOS_END_OF_FILE '\x1a'

/* A NULL replacement refuses the character even in a comment, whose end it would disguise. */
static const struct {
	const char *saved;
	const char *meant;
} replacements[] = {
	{ "\r\r\n", "\n" }, { "\r\n", "\n" },   { "\r", "\n" },    { BYTE_ORDER_MARK, "" },
	{ "\u00a0", " " },  { "\u2002", " " },  { "\u2003", " " }, { "\u2007", " " },
	{ "\u2009", " " },  { "\u202f", " " },  { "\u3000", " " }, { "\xc2\x85", NULL },
	{ "\u2028", NULL }, { "\u2029", NULL }, { "\v", NULL },    { "\f\n", "\n" },
	{ "\f", NULL },
};

/* Ranges of characters, each in UTF-8 of one length. A rule with one would never match. */
static const struct {
	const char *first;
	const char *last;
	const char *remedy;
} strays[] = {
	{ "\u2018", "\u201b", "type a straight quote (') instead" },
	{ "\u201c", "\u201f", "type a straight quote (\") instead" },
	{ "\u2010", "\u2015", "type - or -- instead" },
	{ "\u2212", "\u2212", "type - instead" },
	{ "\u2217", "\u2217", "type * instead" },
	{ "\u3001", "\u3001", "type a plain comma instead" },
	{ "\uff01", "\uff5e", "type its ASCII form instead" },
	{ "\u00ad", "\u00ad", NULL },
	{ "\u2000", "\u200f", NULL },
	{ "\u205f", "\u206f", NULL },
	{ "\xe2\x80\xa8", "\xe2\x80\xaf", NULL },
	{ "\xc2\x80", "\u00a0", NULL },
	{ "\x01", "\x08", NULL },
	{ "\x0a", "\x1f", NULL },
	{ "\x7f", "\x7f", NULL },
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
	for (size_t i = 0; i < ARRAY_LEN(replacements); i++) {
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
	if (len > 0 && bytes[len - 1] == DOS_END_OF_FILE)
		len--;
	for (size_t at = 0, size; at < len; at += size) {
		for (size = 0; at + size < len; size++)
			if (!is_ordinary(bytes[at + size]) && bytes[at + size] != '\n')
				break;
		if (size > 0)
			buf_add(out, bytes + at, size);
		else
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
	const char *at = text;

	while (is_ordinary(*at))
		at++;
	if (!text_is_utf8(at, strlen(at)))
		return error_msg(err, "'%.80s' is not UTF-8; save the file as UTF-8", text);
	for (; *at; at++) {
		/* Emoji and several scripts are spelled with joiners. */
		if (at > text && !is_ordinary(at[-1]) &&
		    (text_after(at, "\u200c") || text_after(at, "\u200d")))
			continue;
		for (size_t i = 0; i < ARRAY_LEN(strays) && !is_ordinary(*at); i++) {
			size_t size = strlen(strays[i].first);

			if (strncmp(at, strays[i].first, size) < 0 ||
			    strncmp(at, strays[i].last, size) > 0)
				continue;
			if (strays[i].remedy)
				return error_msg(err, "'%.80s' has the typographic sign %.*s; %s",
				                 text, (int)size, at, strays[i].remedy);
			return error_msg(
				err, "'%.80s' has an invisible character at byte %td; retype it",
				text, at - text + 1);
		}
	}
	return 0;
}
