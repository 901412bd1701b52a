/* Which lines of two texts differ, by Myers's algorithm in linear space. */
#pragma once

#include "base/pack.h"
#include "diff/changes.h"

struct line {
	struct bytes text; /* With its newline, if it has one. */
	uint64_t hash;
	bool changed;
};

struct lines {
	struct line *items;
	long len;
	long changed;
};

/*
 * The unchanged lines of the two sides are the same, in order. They are as many as can be, unless
 * finding that out would take long. The result borrows from the texts; the caller frees the items.
 */
void lines_compare(const struct bytes texts[SIDE_COUNT], struct lines ret_lines[SIDE_COUNT]);
