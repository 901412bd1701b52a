/* Counts how often each text occurs, in bounded memory. */
#pragma once

#include <jansson.h>
#include <stdint.h>

#include "base/buf.h"

/* When a further text comes, the rarer half is forgotten. */
#define TALLY_TEXTS_MAX 4096
#define TALLY_TEXT_BYTES 240

/* Starts zeroed. */
struct tally {
	json_t *counts;
	uint64_t total;    /* Always exact. */
	bool is_truncated; /* Texts have been forgotten, so the other figures are lower bounds. */
};

struct tally_item {
	const char *text; /* Safe to print. It lasts until the tally changes. */
	uint64_t count;
};

/* Only the first TALLY_TEXT_BYTES of the text count. */
void tally_add(struct tally *tally, const char *text, size_t len);
size_t tally_len(const struct tally *tally);
/* All tally_len() items, the most frequent first. The caller frees the array. */
NEVER_NULL struct tally_item *tally_sorted(const struct tally *tally);
void tally_free(struct tally *tally);
