/*
 * record_dump(). It gives the bytes of Jansson's compact ASCII form, several times as fast: Jansson
 * decodes every character, prints every escape with snprintf(), and hashes every container's
 * address. With Jansson, a command that prints 1 MB of short lines takes 1.4 times as long.
 */
#include "audit/record.h"

#include "base/text.h"

/* A byte grows to six at most, so a string is escaped a piece at a time. */
#define PIECE_BYTES 4096
#define ESCAPE_BYTES 6
#define CHARACTER_BYTES_MAX 4
#define REPLACEMENT_CHARACTER 0xfffd

static const char short_escapes[128] = {
	['"'] = '"',  ['\\'] = '\\', ['\b'] = 'b', ['\f'] = 'f',
	['\n'] = 'n', ['\r'] = 'r',  ['\t'] = 't',
};

static char *put_unit(char *next, uint32_t unit)
{
	static const char digits[] = "0123456789ABCDEF";

	next[0] = '\\';
	next[1] = 'u';
	next[2] = digits[unit >> 12 & 15];
	next[3] = digits[unit >> 8 & 15];
	next[4] = digits[unit >> 4 & 15];
	next[5] = digits[unit & 15];
	return next + ESCAPE_BYTES;
}

static char *put_wide(char *next, uint32_t code)
{
	if (code < 0x10000)
		return put_unit(next, code);
	code -= 0x10000;
	return put_unit(put_unit(next, 0xd800 | code >> 10), 0xdc00 | (code & 0x3ff));
}

/* Escapes about PIECE_BYTES of the text, and returns how many. */
static size_t add_piece(struct buf *out, const char *text, size_t len)
{
	size_t end = len < PIECE_BYTES ? len : PIECE_BYTES;
	char *next = buf_reserve(out, (end + CHARACTER_BYTES_MAX) * ESCAPE_BYTES);
	size_t at = 0;

	while (at < end) {
		unsigned char byte = (unsigned char)text[at++];

		if (byte >= 0x80) {
			uint32_t code = REPLACEMENT_CHARACTER;

			at += (text_decode(text + at - 1, len - at + 1, &code) ?: 1) - 1;
			next = put_wide(next, code);
		} else if (short_escapes[byte]) {
			*next++ = '\\';
			*next++ = short_escapes[byte];
		} else if (byte < ' ') {
			next = put_unit(next, byte);
		} else {
			*next++ = (char)byte;
		}
	}
	buf_resize(out, (size_t)(next - out->data));
	return at;
}

static void add_string(struct buf *out, const char *text, size_t len)
{
	buf_add_char(out, '"');
	for (size_t at = 0; at < len;)
		at += add_piece(out, text + at, len - at);
	buf_add_char(out, '"');
}

static void add_count(struct buf *out, uint64_t count)
{
	char digits[20];
	size_t at = sizeof(digits);

	do
		digits[--at] = (char)('0' + count % 10);
	while ((count /= 10) > 0);
	buf_add(out, digits + at, sizeof(digits) - at);
}

static void add_object(struct buf *out, json_t *object)
{
	const char *joint = "";

	buf_add_char(out, '{');
	for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at)) {
		buf_add_str(out, joint);
		add_string(out, json_object_iter_key(at), json_object_iter_key_len(at));
		buf_add_char(out, ':');
		record_dump(json_object_iter_value(at), out);
		joint = ",";
	}
	buf_add_char(out, '}');
}

static void add_array(struct buf *out, const json_t *array)
{
	buf_add_char(out, '[');
	for (size_t i = 0; i < json_array_size(array); i++) {
		if (i > 0)
			buf_add_char(out, ',');
		record_dump(json_array_get(array, i), out);
	}
	buf_add_char(out, ']');
}

static int add_to_buf(const char *data, size_t len, void *out)
{
	buf_add(out, data, len);
	return 0;
}

void record_dump(const json_t *record, struct buf *out)
{
	if (json_is_object(record))
		add_object(out, (json_t *)record);
	else if (json_is_array(record))
		add_array(out, record);
	else if (json_is_string(record))
		add_string(out, json_string_value(record), json_string_length(record));
	else if (json_is_integer(record) && json_integer_value(record) >= 0)
		add_count(out, (uint64_t)json_integer_value(record));
	else if (json_is_boolean(record))
		buf_add_str(out, json_is_true(record) ? "true" : "false");
	else if (json_is_null(record))
		buf_add_str(out, "null");
	else if (json_dump_callback(record, add_to_buf, out, JSON_ENCODE_ANY) < 0)
		out_of_memory();
}
