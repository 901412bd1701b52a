/*
 * Git tells an unchanged file by its inode and times, which a copy does not share. Without these
 * corrections git would read every file, and its plumbing would take each for modified.
 */
#pragma once

#include "session/view/state.h"

/* For an index that has just come from the host. The result is its base too. */
int index_stats_from_host(struct mirror *mirror, struct repository *repository);
/* For an index that was made for an earlier copy of the same files. */
int index_stats_from_copy(struct mirror *mirror, struct repository *repository);
