/* Backslashes and the three kinds of quotes. */
#include <string.h>

#include "syntax/parser.h"

static void read_escaped(struct parser *p, struct word *word)
{
	int byte = parser_take_raw(p);

	if (byte == END_OF_TEXT) {
		p->at.ends_in_backslash = true;
		byte = '\\';
	}
	word->quoted = true;
	word_add(p, word, byte);
}

static void read_single(struct parser *p, struct word *word)
{
	const size_t opened_at = p->at.pos - 1;
	const char *inside = p->at.source->text + p->at.pos;
	const char *closer = memchr(inside, '\'', p->at.end - p->at.pos);

	if (!closer)
		parser_unclosed(p, opened_at, '\'');

	size_t len = (size_t)(closer - inside);

	if (word->keeps_text)
		buf_add(&p->stack, inside, len);
	word->quoted = true;
	p->at.pos += len + 1;
	p->steps += len;
}

static void read_escaped_in_double(struct parser *p, struct word *word)
{
	int byte = parser_take_raw(p);

	if (byte == END_OF_TEXT)
		return;
	if (!strchr("$`\"\\", byte))
		word_add(p, word, '\\');
	word_add(p, word, byte);
}

void quote_read_double(struct parser *p, struct word *word)
{
	const size_t opened_at = p->at.pos - 1;

	word->quoted = true;
	for (int byte; (byte = parser_take(p)) != '"';) {
		if (byte == END_OF_TEXT)
			parser_unclosed(p, opened_at, '"');
		else if (byte == '\\')
			read_escaped_in_double(p, word);
		else if (byte == '$')
			expansion_read_dollar(p, word, QUOTING_DOUBLE);
		else if (byte == '`')
			expansion_read_backquotes(p, word, QUOTING_DOUBLE);
		else
			word_add(p, word, byte);
	}
}

bool quote_read_any(struct parser *p, struct word *word, int byte)
{
	if (byte == '\\')
		read_escaped(p, word);
	else if (byte == '\'')
		read_single(p, word);
	else if (byte == '"')
		quote_read_double(p, word);
	else if (byte == '$')
		expansion_read_dollar(p, word, QUOTING_NONE);
	else if (byte == '`')
		expansion_read_backquotes(p, word, QUOTING_NONE);
	else
		return false;
	return true;
}

/* The unread part of what lies between $' and its closing quote. */
struct escapes {
	const char *next;
	const char *end;
};

static bool accept_byte(struct escapes *in, char byte)
{
	if (in->next == in->end || *in->next != byte)
		return false;
	in->next++;
	return true;
}

static unsigned digit_value(char byte)
{
	if (is_digit(byte))
		return (unsigned)(byte - '0');
	return is_letter(byte) ? (unsigned)((byte | 0x20) - 'a' + 10) : 36;
}

/* Returns false if there is no digit. */
static bool read_number(struct escapes *in, unsigned base, size_t digits_max, uint32_t *ret_value)
{
	size_t digits = 0;
	uint32_t value = 0;

	for (; digits < digits_max && in->next < in->end && digit_value(*in->next) < base; digits++)
		value = value * base + digit_value(*in->next++);
	*ret_value = value;
	return digits > 0;
}

/* As bash does in a UTF-8 locale, with the old forms of up to six bytes. */
static void add_code_point(struct buf *out, uint32_t value)
{
	unsigned tail = 1;

	if (value < 0x80) {
		buf_add_char(out, (char)value);
		return;
	}
	if (value > INT32_MAX)
		return;
	while (value >> (5 * tail + 6))
		tail++;
	buf_add_char(out, (char)(0xff80U >> tail | value >> (6 * tail)));
	while (tail--)
		buf_add_char(out, (char)(0x80 | (value >> (6 * tail) & 0x3f)));
}

static void add_control(struct buf *out, struct escapes *in)
{
	char byte = *in->next++;

	if (byte == '\\')
		accept_byte(in, '\\');
	buf_add_char(out, (char)(byte == '?' ? 0x7f : byte & 0x1f));
}

static void add_escape(struct buf *out, struct escapes *in)
{
	static const char letters[] = "abeEfnrtv\\'\"?";
	static const char meanings[] = "\a\b\033\033\f\n\r\t\v\\'\"?";
	uint32_t value;

	if (read_number(in, 8, 3, &value)) {
		buf_add_char(out, (char)value);
		return;
	}

	const char letter = *in->next++;
	const char *known = strchr(letters, letter);

	if (known) {
		buf_add_char(out, meanings[known - letters]);
	} else if (letter == 'x' && accept_byte(in, '{')) {
		read_number(in, 16, SIZE_MAX, &value);
		accept_byte(in, '}');
		buf_add_char(out, (char)value);
	} else if (letter == 'x' && read_number(in, 16, 2, &value)) {
		buf_add_char(out, (char)value);
	} else if ((letter == 'u' || letter == 'U') &&
	           read_number(in, 16, letter == 'u' ? 4 : 8, &value)) {
		add_code_point(out, value);
	} else if (letter == 'c' && in->next < in->end) {
		add_control(out, in);
	} else {
		buf_add_char(out, '\\');
		buf_add_char(out, letter);
	}
}

static void add_decoded(struct buf *out, struct escapes in)
{
	const size_t base = out->len;

	while (in.next < in.end) {
		char byte = *in.next++;

		if (byte == '\\' && in.next < in.end)
			add_escape(out, &in);
		else
			buf_add_char(out, byte);
	}
	/* A NUL drops the rest of the quotation, but not of the word. */
	buf_resize(out, base + strlen(buf_str(out) + base));
}

void quote_read_ansi(struct parser *p, struct word *word)
{
	const char *text = p->at.source->text;
	const size_t begin = p->at.pos;

	for (int byte; (byte = parser_take_raw(p)) != '\'';) {
		if (byte == END_OF_TEXT)
			parser_unclosed(p, begin - 1, '\'');
		if (byte == '\\')
			parser_take_raw(p);
	}
	word->quoted = true;
	if (word->keeps_text)
		add_decoded(&p->stack, (struct escapes){ text + begin, text + p->at.pos - 1 });
}
