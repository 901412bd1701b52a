/* Git's linked worktrees, whose history lies outside the workspace. */
#pragma once

/*
 * The canonical path of the repository that the workspace is a linked worktree of, or NULL. The
 * repository must name the workspace in turn, so a planted .git file opens nothing. The caller
 * frees the result.
 */
char *worktree_repository(const char *workspace, int workspace_fd);

/* The nearest directory at or above a canonical path that has a .git, or NULL. The caller frees it.
 */
char *worktree_find_top(const char *path);
