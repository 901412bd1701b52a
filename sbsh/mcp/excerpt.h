/* The start and the end of a stream of any length, in bounded memory. */
#pragma once

#include <stdint.h>

#include "base/buf.h"

/* Set max, and leave the rest zero. */
struct excerpt {
	size_t max;
	uint64_t total;
	struct buf kept; /* The whole stream, while total is within max. */
};

void excerpt_add(struct excerpt *excerpt, const char *data, size_t len);
/* Appends at most max bytes, with a remark that says how much is left out of the middle. */
void excerpt_print(const struct excerpt *excerpt, struct buf *out);
