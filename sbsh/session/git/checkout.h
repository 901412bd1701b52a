/* Files as git would check them out, with their attributes. Their paths are git's. */
#pragma once

#include "session/git/history.h"

/*
 * Writes these files of a tree, or with NULL of git's index, to git's directory called side. A tree
 * takes the place of that index.
 */
int checkout_files(const struct history *history, const char *side, const char *tree,
                   const struct strv *files);

/* What to do with a file from there. One that the tree lacked counts as no file. */
enum checkout_target {
	CHECKOUT_BASE = 1,
	CHECKOUT_VIEW = 2, /* Only while saved work is restored. */
};

/* Passes over a file that is hidden, or that has something of the agent's in its way. */
int checkout_put(const struct history *history, const char *side, const char *file,
                 unsigned targets);
