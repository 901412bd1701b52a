/*
 * Which of the host's files the agent has put its own in place of. An overlay keeps no sign of that
 * once the host has deleted one, and the patch would bring it back unremarked. A trail is a
 * directory with an empty file for each.
 */
#pragma once

#include <stdint.h>
#include <time.h>

#include "base/strv.h"

struct overwritten_files {
	int fd;
	struct strv dirs;       /* The absolute paths of those that both sides have. */
	struct timespec looked; /* What changed before this is noted. */
	uint64_t rests_until;
};

/*
 * Notes the files that are in both of these trees of the workspace. It lists only directories that
 * the host has too, and that either side has changed. After much work it does nothing for a while.
 */
void overwritten_files_extend(struct overwritten_files *overwritten_files, const char *workspace,
                              int upper_fd, int base_fd);

/* path is relative to the workspace. */
bool overwritten_files_has(int overwritten_files_fd, const char *workspace, const char *path);
