#include "base/buf.h"

#include <stdint.h>
#include <stdio.h>
#include <string.h>

char *buf_reserve(struct buf *buf, size_t len)
{
	if (len > SIZE_MAX / 4 - buf->len)
		out_of_memory();
	if (!buf->data || buf->len + len >= buf->capacity) {
		buf->capacity = buf->len * 2 + len + 64;
		buf->data = xreallocarray(buf->data, buf->capacity, 1);
		buf->data[buf->len] = '\0';
	}
	return buf->data + buf->len;
}

void buf_resize(struct buf *buf, size_t len)
{
	buf->len = len;
	if (buf->data)
		buf->data[len] = '\0';
}

void buf_add(struct buf *buf, const void *bytes, size_t len)
{
	char *end = buf_reserve(buf, len);

	if (len)
		memcpy(end, bytes, len);
	buf_resize(buf, buf->len + len);
}

void buf_add_char(struct buf *buf, char byte)
{
	*buf_reserve(buf, 1) = byte;
	buf->data[++buf->len] = '\0';
}

void buf_add_str(struct buf *buf, const char *text)
{
	buf_add(buf, text, strlen(text));
}

void buf_vprintf(struct buf *buf, const char *format, va_list args)
{
	char *text;
	int len = vasprintf(&text, format, args);

	if (len < 0)
		out_of_memory();
	buf_add(buf, text, (size_t)len);
	free(text);
}

void buf_printf(struct buf *buf, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	buf_vprintf(buf, format, args);
	va_end(args);
}

void buf_drop_front(struct buf *buf, size_t len)
{
	if (len == 0)
		return;
	memmove(buf->data, buf->data + len, buf->len - len);
	buf_resize(buf, buf->len - len);
}

const char *buf_str(const struct buf *buf)
{
	return buf->data ? buf->data : "";
}

struct bytes buf_bytes(const struct buf *buf)
{
	return (struct bytes){ buf_str(buf), buf->len };
}

char *buf_take(struct buf *buf)
{
	char *text = buf->data ? buf->data : xstrdup("");

	*buf = (struct buf){ 0 };
	return text;
}

void buf_free(struct buf *buf)
{
	free(buf->data);
	*buf = (struct buf){ 0 };
}

bool bytes_equal(struct bytes one, struct bytes other)
{
	return one.len == other.len && (one.len == 0 || memcmp(one.data, other.data, one.len) == 0);
}

bool buf_equal(const struct buf *one, const struct buf *other)
{
	return bytes_equal(buf_bytes(one), buf_bytes(other));
}
