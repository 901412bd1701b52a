/* The little that a patch needs to know of a git repository, read as plain data. */
#pragma once

#include <stdbool.h>

/* Whether the repository at the top of this tree names its objects by SHA-256. */
bool repository_uses_sha256(int top_fd);

/* Where in the tree a path leads, or NULL if not to a file there. The caller frees it. */
char *tree_resolve(int top_fd, const char *relative);

/*
 * Where in the tree the repository lies, if .git points to another of its directories; else NULL.
 * workspace is the tree's path on the host. The caller frees it.
 */
char *repository_place(int top_fd, const char *workspace);
