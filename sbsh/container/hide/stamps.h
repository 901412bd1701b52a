/*
 * What a search for hidden paths has read, so that a parked supervisor can tell with one stat() for
 * each directory that another search would find the same. A zeroed one vouches for nothing.
 */
#pragma once

#include <time.h>

#include "base/buf.h"

struct hide_stamps {
	struct timespec began;
	bool is_complete;
	struct buf files;   /* Packed: each path, with its identity and time of change. */
	struct buf answers; /* Packed: each path that git_tracks() was asked of, with the answer. */
};

void hide_stamps_begin(struct hide_stamps *stamps);
/* Call it before reading the file or directory, which need not exist. fd is that file's, or -1. */
void hide_stamps_add(struct hide_stamps *stamps, const char *path, int fd);
/* may_have_git is false if the stamped directory that holds path has no .git. */
void hide_stamps_add_answer(struct hide_stamps *stamps, const char *path, bool may_have_git,
                            bool is_tracked);
bool hide_stamps_hold(const struct hide_stamps *stamps);
void hide_stamps_free(struct hide_stamps *stamps);
