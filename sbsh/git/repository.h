/*
 * Finds a git repository's files and reads them as plain data. Git itself is never run on the host,
 * since a repository's settings can name programs. Paths are as openat() takes them.
 */
#pragma once

#include "base/buf.h"

/*
 * Appends a regular file of at most max bytes, or returns a negative errno. It opens no device or
 * FIFO, and follows no symlink in the last component.
 */
int git_file_read(int dir_fd, const char *path, size_t max, struct buf *out);

/*
 * The path that a file holds after prefix, as .git, commondir and gitdir do; NULL if it holds none.
 * A relative one is joined to the file's directory. The caller frees it.
 */
char *git_read_pointer(int dir_fd, const char *file, const char *prefix);

/*
 * The directory that has the index of the working tree at top: its .git, or what that file names in
 * a submodule or a linked worktree. NULL if top has no .git. The caller frees it.
 */
char *git_dir_of(int dir_fd, const char *top);

/* Whether a git directory has its refs in "reftable". The file HEAD is then only a placeholder. */
bool git_uses_reftable(int git_fd);
