/* The start and the end of a stream of any length, in bounded memory. */
#pragma once

#include <stdint.h>

#include "base/buf.h"

/* Set max, and leave the rest zero. */
struct excerpt {
	size_t max;
	uint64_t total;
	struct buf kept; /* All of it, for as long as total is within max. */
};

void excerpt_add(struct excerpt *excerpt, const char *data, size_t len);
/* Appends at most max bytes of it, with a note in place of those between. */
void excerpt_print(const struct excerpt *excerpt, struct buf *out);
