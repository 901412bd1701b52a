/* Memory for secrets: kept out of swap, out of core dumps and out of forked children. */
#pragma once

#include "base/buf.h"

/* Zeroed. NULL with errno set if it cannot be locked. */
void *locked_alloc(size_t size);
/* Copies exactly len bytes and adds a NUL. Fails as locked_alloc() does. */
char *locked_copy(const char *text, size_t len);
/* Wipes and releases. Tolerates NULL. */
void locked_free(void *memory);

/* For ordinary buffers that a secret passes through: neither leaves a copy in freed memory. */
NEVER_NULL char *buf_reserve_wiping(struct buf *buf, size_t len);
void buf_add_wiping(struct buf *buf, const void *bytes, size_t len);
void buf_wipe(struct buf *buf);
/* The same for any memory from malloc(). Both tolerate NULL. */
NEVER_NULL void *realloc_wiping(void *memory, size_t size);
void free_wiping(void *memory);

#define auto_wipe __attribute__((cleanup(buf_wipe)))
