/*
 * Which paths have changed, by inotify. The kernel queues an event before the changing call
 * returns, so watch_drain() misses nothing that happened before it.
 */
#pragma once

#include "base/strv.h"

struct watch {
	int fd;            /* -1 where there can be no complete watch. */
	void *dirs;        /* For tsearch(): the path of each watch descriptor. */
	struct strv paths; /* What has changed at or below these. The caller takes them out. */
	bool overflowed;   /* Anything may have changed. The caller resets it. */
	bool lost_events;  /* The watch has set overflowed, and not the caller. Reset likewise. */
};

struct watch watch_open(void);

/* Watches the directory dir_fd, under the name path. Closes the watch if that cannot be done. */
void watch_add(struct watch *watch, int dir_fd, const char *path);

typedef void watch_handler(const char *path, void *context);

/* Calls on_new, if given, for each name that has been made or moved in. Returns whether any came.
 */
bool watch_drain(struct watch *watch, watch_handler *on_new, void *context);

/* Sorts paths, and drops each that lies at or below another. */
void paths_keep_topmost(struct strv *paths);
