/* One command in full. Every line of the agent's text stands behind a margin. */
#pragma once

#include "ctl/log/tree.h"

/* Starts zeroed. */
struct detail {
	bool has_begun;
	bool has_ended;
	uint64_t key;
	uint64_t others;       /* Records of other commands, which were left out. */
	const char *open_line; /* The margin of a line that lacks its end so far. */
	struct tree tree;
};

/* Shows the command of the first entry. False if the entry turns out to be no record. */
bool detail_add(struct detail *self, const struct entry *entry);
void detail_finish(struct detail *self);
