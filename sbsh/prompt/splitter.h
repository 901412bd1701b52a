/* Cuts bash text, as it arrives, into complete commands. A zeroed struct splitter is empty. */
#pragma once

#include <stdbool.h>

#include "base/buf.h"

struct splitter {
	struct buf text;
	size_t start;        /* The offset of the text not yet handed out. */
	unsigned lines_done; /* Before start. */
};

struct piece {
	char *text; /* Without its last newline. The caller frees it. */
	unsigned line;
	bool is_last; /* The input ended within this command. */
};

enum split_flags {
	SPLIT_EXTGLOB = 1 << 0,
	SPLIT_AT_END = 1 << 1, /* No more text will come. */
};

/* Drops NULs, as bash does. */
void splitter_add(struct splitter *splitter, const char *text, size_t len);
/*
 * Takes the next command, in time linear in its length; false if that needs more text. Text that is
 * invalid or too long is handed out as well, for the line check to refuse.
 */
bool splitter_next(struct splitter *splitter, unsigned flags, struct piece *ret_piece);
/* The text that has not been handed out. */
const char *splitter_rest(const struct splitter *splitter);
/* Whether a command has been begun. */
bool splitter_is_within(const struct splitter *splitter);
/* Also forgets such a command. */
void splitter_free(struct splitter *splitter);
