/*
 * Numbers and strings as bytes, in this machine's byte order: pack_*() appends, and a reader takes
 * them out again in the same order. All pointer arithmetic on a peer's bytes happens here.
 *
 * A reader that runs out or meets a malformed value turns bad, and yields zeros and empty strings
 * from then on. Read every field, then ask reader_finish() before using any.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/buf.h"
#include "base/strv.h"

struct reader {
	const char *next;
	size_t left;
	bool bad;
};

void pack_u32(struct buf *out, uint32_t value);
void pack_u64(struct buf *out, uint64_t value);
void pack_bytes(struct buf *out, const void *data, size_t len);
void pack_str(struct buf *out, const char *text);
void pack_strv(struct buf *out, const struct strv *list);

struct reader reader_of(const void *data, size_t len);
uint32_t reader_u32(struct reader *in);
uint64_t reader_u64(struct reader *in);
/* That many bytes as they are, borrowed from the reader's input. No NUL follows. */
struct bytes reader_raw(struct reader *in, size_t len);
/* The next two borrow from the reader's input. A NUL follows either; a string has none within. */
struct bytes reader_bytes(struct reader *in);
NEVER_NULL const char *reader_str(struct reader *in);
/* Appends copies to list, which the caller frees whatever happens. */
void reader_strv(struct reader *in, struct strv *list);
/* Whether everything was well formed and nothing is left over. */
bool reader_finish(const struct reader *in);
