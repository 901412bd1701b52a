/* Where the workspace's repository lies outside the workspace. The caller frees each result. */
#pragma once

#include "base/strv.h"

/*
 * The canonical path of the git directory that a linked worktree or a submodule has elsewhere, or
 * NULL. That working tree is the workspace, or lies around it and is shown by mounts. The
 * repository must name the working tree in turn, so a planted .git file opens nothing.
 */
char *worktree_repository(const char *workspace, int workspace_fd, const struct strv *mounts);

/* The nearest directory at or above a canonical path that is a working tree of git's, or NULL. */
char *worktree_find_top(const char *path);
