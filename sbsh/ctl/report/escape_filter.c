/* The grammar is that of ECMA-48. No byte of a sequence is passed on before the whole is judged. */
#include "ctl/report/escape_filter.h"

#include "base/text.h"

#define ESC '\033'
#define CANCEL '\030'
#define SUBSTITUTE '\032'
#define DELETE '\177'

/* m sets colours. The rest move the cursor, or save and restore its position. */
static const char allowed_finals[] = "mABCDEFGHfd`aesu";

static bool is_among(char byte, const char *bytes)
{
	return byte && strchr(bytes, byte);
}

static void flush_character(struct escape_filter *self, struct buf *out)
{
	text_add_visible(out, self->pending, self->len);
	self->len = 0;
}

static void add_text(struct escape_filter *self, char byte, struct buf *out)
{
	if ((unsigned char)byte >= 0x80) {
		if ((unsigned char)byte >= 0xc0)
			flush_character(self, out);
		self->pending[self->len++] = byte;
		if (text_whole_chars(self->pending, self->len) == self->len)
			flush_character(self, out);
		return;
	}
	flush_character(self, out);
	if (byte == '\n' && self->adds_return)
		buf_add_char(out, '\r');
	if (byte == ESC)
		self->state = FILTER_ESCAPE;
	else if ((byte >= ' ' && byte != DELETE) || is_among(byte, "\n\r\t\b"))
		buf_add_char(out, byte);
}

static void add_escaped(struct escape_filter *self, char byte, struct buf *out)
{
	self->is_dropped = false;
	self->state = FILTER_TEXT;
	if (byte == '[')
		self->state = FILTER_CSI;
	else if (is_among(byte, "]PX^_k"))
		self->state = FILTER_STRING;
	else if (byte >= ' ' && byte <= '/')
		self->state = FILTER_INTERMEDIATE;
	else if (is_among(byte, "78M")) /* Save, restore, and one line up. */
		buf_printf(out, "\033%c", byte);
}

static void add_parameter(struct escape_filter *self, char byte, struct buf *out)
{
	if (byte < '@') {
		self->is_dropped |=
			!is_among(byte, "0123456789;:") || self->len == sizeof(self->pending);
		if (!self->is_dropped)
			self->pending[self->len++] = byte;
		return;
	}
	/* With parameters, s and u set margins and keyboard modes. */
	if (!self->is_dropped && is_among(byte, allowed_finals) &&
	    !(self->len && is_among(byte, "su")))
		buf_printf(out, "\033[%.*s%c", (int)self->len, self->pending, byte);
	self->len = 0;
	self->state = FILTER_TEXT;
}

/* A newline ends a string too, or one that is never closed would hide all that follows. */
static bool interrupts(const struct escape_filter *self, char byte)
{
	if (self->state == FILTER_STRING)
		return byte == ESC || byte == CANCEL || byte == SUBSTITUTE ||
		       is_among(byte, "\a\n");
	return (unsigned char)byte < ' ' || (unsigned char)byte >= DELETE;
}

static void add_byte(struct escape_filter *self, char byte, struct buf *out)
{
	if (self->state != FILTER_TEXT && interrupts(self, byte)) {
		self->state = FILTER_TEXT;
		self->len = 0;
	}
	if (self->state == FILTER_TEXT)
		add_text(self, byte, out);
	else if (self->state == FILTER_ESCAPE)
		add_escaped(self, byte, out);
	else if (self->state == FILTER_CSI)
		add_parameter(self, byte, out);
	else if (self->state == FILTER_INTERMEDIATE && byte > '/')
		self->state = FILTER_TEXT;
}

void escape_filter_add(struct escape_filter *self, const char *data, size_t len, struct buf *out)
{
	for (size_t i = 0; i < len; i++)
		add_byte(self, data[i], out);
}
