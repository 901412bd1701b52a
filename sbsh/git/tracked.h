/* Whether git tracks a path, by the index of each repository that holds it. */
#pragma once

#include "base/strv.h"
#include "git/index.h"

/*
 * Set dir_fd and zero the rest. It keeps the indexes on the way to the last path, so questions that
 * come in the order of a walk, or sorted, read each index once. None is read before it is needed.
 */
struct git_tracked {
	int dir_fd;
	struct git_level *innermost;
	struct strv *consulted; /* If set, gets the paths on which the answers have depended. */
};

/*
 * Whether a repository tracks path, or something below it. The repositories are those at the
 * directories that lead to path: from the root if it is absolute, else from dir_fd. It has no "."
 * or "..". An index that is unreadable, damaged or over GIT_INDEX_BYTES_MAX tracks nothing, and
 * neither does a directory that a sparse index has folded.
 */
bool git_tracks(struct git_tracked *tracked, const char *path);
/* Saves a stat(): the caller knows that the directory which holds path has no .git. */
void git_tracked_skip_dir_of(struct git_tracked *tracked, const char *path);
void git_tracked_free(struct git_tracked *tracked);

#define auto_git_tracked __attribute__((cleanup(git_tracked_free)))
