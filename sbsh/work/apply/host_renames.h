/*
 * Saved work holds only the files that the agent changed. Where the host no longer has one of them,
 * or the directory of a new one, git needs more to see that it was renamed: what else has come and
 * gone since it was last there.
 */
#pragma once

#include "work/apply/sides.h"

/* Paths are relative to the workspace. */
struct host_renames {
	struct strv added;
	struct strv gone;         /* Those that the agent has not changed. */
	struct strv gone_entries; /* For each, "MODE BLOB". */
	/* New files of the agent's, in a directory that is gone and of which no commit tells. */
	struct strv strays;
};

/*
 * missing has the changed files that the host lacks. Finds nothing where the repository cannot
 * tell, and the merge then reports a conflict.
 */
void host_renames_find(const struct sides *sides, const struct strv *missing,
                       struct host_renames *renames);
void host_renames_free(struct host_renames *renames);

#define auto_host_renames __attribute__((cleanup(host_renames_free)))
