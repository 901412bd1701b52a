/*
 * What a search for hidden paths has read, so that a parked supervisor can tell with one stat() for
 * each directory that another search would find the same. A zeroed one vouches for nothing.
 */
#pragma once

#include <time.h>

#include "base/buf.h"
#include "base/strv.h"
#include "container/hide/tree_watch.h"

struct hide_stamps {
	struct timespec began;
	bool is_complete;
	struct buf files;   /* Packed: each path, with its identity and time of change. */
	struct buf dirs;    /* The same for the directories that were walked. */
	struct buf answers; /* Packed: each path that git_tracks() was asked of, with the answer. */
	size_t dir_count;
	bool is_watched;
	int watch_fd; /* Borrowed. While it is quiet, dirs need no look. */
};

void hide_stamps_begin(struct hide_stamps *stamps);
/* Call it before reading the file or directory, which need not exist. fd is a walked one's, or -1.
 */
void hide_stamps_add(struct hide_stamps *stamps, const char *path, int fd);
/* may_have_git is false if the stamped directory that holds path has no .git. */
void hide_stamps_add_answer(struct hide_stamps *stamps, const char *path, bool may_have_git,
                            bool is_tracked);
bool hide_stamps_hold(const struct hide_stamps *stamps);
/*
 * Has the watch vouch for the directories below tops, and puts stamps of git's indexes
 * in place of the answers. Returns false, and changes nothing, if they hold no more or it cannot.
 */
bool hide_stamps_watch(struct hide_stamps *stamps, const struct strv *tops,
                       struct tree_watch *watch);
void hide_stamps_free(struct hide_stamps *stamps);
