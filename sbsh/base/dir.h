/* Directories and trees of them. Each function returns a negative errno when it fails. */
#pragma once

#include <stdint.h>

#include "base/strv.h"

/* openat2() with these RESOLVE_ flags. Returns the descriptor, which is close-on-exec. */
int dir_open(int dir_fd, const char *path, int flags, uint64_t resolve);

/* Adds the names in a directory, without "." and "..". */
int dir_list(int dir_fd, const char *path, struct strv *names);

/* Removes what has this name, if anything, and all below it, however deep. Follows no symlink. */
int dir_remove(int dir_fd, const char *name);
