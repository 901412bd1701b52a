/*
 * Tells whether a name, or a file's size, mode or owner, has changed in any of a set of
 * directories: all that an overlay remembers. The kernel queues an event before the changing call
 * returns, and nobody reads the queue, so any number of processes can ask. It says nothing of
 * mounts, of writes through a mapping that is still there, or of changes through a hard link that
 * is made elsewhere later.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Looking at fewer names anew costs too little to be worth an inotify instance. */
#define TREE_WATCH_NAMES_MIN 200

struct tree_watch {
	int fd;
	size_t watches_left;
	size_t names; /* How many tree_watch_add_tree() has listed. */
	/* Whoever relies on the watch cannot enter a directory that the caller cannot. */
	bool skips_closed_dirs;
};

/* If this fails, so does each addition. */
struct tree_watch tree_watch_open(void);
void tree_watch_close(struct tree_watch *watch);

#define auto_tree_watch __attribute__((cleanup(tree_watch_close)))

/*
 * Each fails on NFS or FUSE and past the bound on watches. The second also fails at a mount and
 * past the bound on names.
 */
int tree_watch_add(struct tree_watch *watch, int fd);
int tree_watch_add_tree(struct tree_watch *watch, int dir_fd);

/* False for -1. */
bool tree_watch_is_quiet(int fd);

/* On a host that changes before each command, a watch is all cost. A zeroed one allows the next. */
struct watch_backoff {
	unsigned pause; /* How many chances to let pass after the next watch, should that go unused.
	                 */
	unsigned left;
};

/* As tree_watch_is_quiet(), for a command that then goes by the watch. */
bool watch_backoff_use(struct watch_backoff *backoff, int fd);
/* Call it at each chance to replace a watch that is not quiet. Returns whether to take it. */
bool watch_backoff_allows(struct watch_backoff *backoff);

/* inotify_add_watch(), where that reports every change. Returns its result, or a negative errno. */
int inotify_add_local(int inotify_fd, int dir_fd, uint32_t events);
