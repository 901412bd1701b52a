/* The little that a patch needs to know of a git repository, read as plain data. */
#pragma once

#include "base/strv.h"

/* Whether the repository at the top of this tree names its objects by SHA-256. */
bool repository_uses_sha256(int top_fd);

/*
 * Where in the tree the repository lies, if .git points to another of its directories; else NULL.
 * workspace is the tree's path on the host. The caller frees it.
 */
char *repository_place(int top_fd, const char *workspace);

/* Adds the paths in its index, as far as that can be read, and keeps the list sorted. */
void repository_list(int top_fd, struct strv *paths);
/* Whether the list has this path, or one below it. */
bool repository_lists(const struct strv *paths, const char *path);
