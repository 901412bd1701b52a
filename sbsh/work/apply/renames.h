/*
 * Saved work holds only the files that the agent changed. Where the host no longer has one of them,
 * git needs more to see that it was renamed: what else has come and gone since it was last there.
 */
#pragma once

#include "work/apply/sides.h"

/* Paths are relative to the workspace. */
struct renames {
	struct strv added;
	struct strv gone; /* Those that the agent has not changed. */
	struct strv gone_blobs;
};

/* Finds nothing where the repository cannot tell, and the merge then reports a conflict. */
void renames_find(const struct sides *sides, const struct strv *missing, struct renames *renames);
void renames_free(struct renames *renames);

#define auto_renames __attribute__((cleanup(renames_free)))

/* For a list that strv_sort_unique() has sorted. NULL if the text is not there. */
char **sorted_find(const struct strv *list, const char *text);
