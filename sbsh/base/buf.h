/* A growing run of bytes. A zeroed struct buf is empty; once data is set, a NUL follows it. */
#pragma once

#include <stdarg.h>
#include <stdbool.h>

#include "base/alloc.h"

struct buf {
	char *data;
	size_t len;
	size_t capacity;
};

/* Bytes that something else owns. */
struct bytes {
	const char *data;
	size_t len;
};

/* Makes room for len more bytes and returns where they go. buf_resize() then counts them. */
NEVER_NULL char *buf_reserve(struct buf *buf, size_t len);
void buf_resize(struct buf *buf, size_t len);

void buf_add(struct buf *buf, const void *bytes, size_t len);
void buf_add_char(struct buf *buf, char byte);
void buf_add_str(struct buf *buf, const char *text);
PRINTF(2, 3) void buf_printf(struct buf *buf, const char *format, ...);
PRINTF(2, 0) void buf_vprintf(struct buf *buf, const char *format, va_list args);
void buf_drop_front(struct buf *buf, size_t len);

/* Both give the content, which is valid until the next change. */
NEVER_NULL const char *buf_str(const struct buf *buf);
struct bytes buf_bytes(const struct buf *buf);
/* Hands the content to the caller, who frees it, and leaves the buffer empty. */
NEVER_NULL char *buf_take(struct buf *buf);
void buf_free(struct buf *buf);

bool bytes_equal(struct bytes one, struct bytes other);
bool buf_equal(const struct buf *one, const struct buf *other);

#define auto_buf __attribute__((cleanup(buf_free)))
