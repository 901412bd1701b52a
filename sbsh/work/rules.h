/*
 * Git looks for .gitignore and .gitattributes in a working tree. It gets a tree in its scratch
 * directory that holds copies of those alone, so no FIFO or symlink of the agent's is in its way.
 */
#pragma once

#include "work/git_sandbox.h"

/*
 * Appends the regular file from_fd/from to the file to, which lies in GIT_SCRATCH, and makes the
 * directories that lead there. Returns 1, 0 if there is no such file, or a negative errno.
 */
int rules_copy(const struct git_sandbox *sandbox, int from_fd, const char *from, const char *to,
               struct error *err);
/* The directory with the settings and info/ of the host's working tree at top, or NULL. */
char *rules_common_dir(const char *top);
