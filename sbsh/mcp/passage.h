/* Showing and changing part of a file's text. Nothing here touches the system. */
#pragma once

#include "base/error.h"
#include "base/pack.h"

/* Appends count lines from line first, up to max bytes, and a note on how to get the rest. */
int passage_show(struct bytes text, uint64_t first, uint64_t count, size_t max, struct buf *out,
                 struct error *err);

struct replacement {
	struct bytes old_text;
	struct bytes new_text;
	bool everywhere; /* Otherwise old_text must occur just once. */
	size_t max;      /* Bytes of the result. */
};

/* Appends the changed text. Returns the number of places, or a negative errno. */
int passage_replace(struct bytes text, const struct replacement *replacement, struct buf *out,
                    struct error *err);
