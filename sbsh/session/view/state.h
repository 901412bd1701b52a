/* The parts of a mirror, for session/view/ and session/git/ alone. */
#pragma once

#include "session/git/repository.h"
#include "session/view/mirror.h"
#include "session/view/node.h"
#include "session/view/watch.h"
#include "session/view/written.h"

/* Deeper directories are not copied, since each level takes descriptors. */
#define DEPTH_MAX 100

/* One overlay. */
struct tree {
	char *path;
	char *scope;     /* What is neither within this nor on the way to it is live. */
	char *host_path; /* Where this process reaches host_fd */
	char *view_path; /* and view_fd. */
	dev_t device;    /* These two tell that the host has replaced the directory. */
	ino_t inode;
	int real_fd; /* For watches. */
	int host_fd; /* For reading, with the account's rights. */
	int hiding_fd;
	int mask_fd;
	int upper_fd;
	int view_fd;
	bool has_lower;       /* Without the host's directory below it, nothing can be live. */
	bool is_rootless;     /* As in struct mirror_tree. */
	bool is_copied;       /* Until then no command has seen it. */
	struct strv hidden;   /* These two are sorted, and absolute. */
	struct strv replaced; /* Files that the hiding layer has its own version of. */
	struct node *root;
};

/* See lazy.c. */
struct laziness {
	bool is_on;
	struct timespec since; /* When the command began. */
	uint64_t measured;     /* Files that were counted in the search for small trees. */
};

struct mirror {
	struct store store;
	struct tree **trees; /* The workspace's is the first. */
	size_t tree_count;
	struct repositories repositories;
	struct mirror_size size;
	struct mirror_size unasked; /* What has been copied though git may ignore it. */
	struct laziness lazy;

	struct watch host_watch;
	struct strv deferred; /* Where the host has changed, and the view could not follow. */
	struct strv linked;   /* Files with other hard links, which no watch covers. */
	bool should_retry;    /* The deferred paths may be free now. */

	struct watch view_watch;
	struct strv changed; /* Where the view may differ from the base. */
	uint64_t next_rescan;
	struct written written;

	struct strv restored;        /* By mirror_set_base(), until mirror_finish_restore(). */
	struct timespec last_active; /* When a command was last known to run. */
	struct buf notice;
};

/* The innermost tree that holds path, or NULL. */
struct tree *tree_of(const struct mirror *mirror, const char *path);
struct node *tree_node(const struct mirror *mirror, const char *path);
/* Opens a directory of the tree in one of its layers, and follows no symlink. */
int tree_open(const struct tree *tree, int layer_fd, const char *path);
/* The same for the directory that holds path. */
int tree_open_parent(const struct tree *tree, int layer_fd, const char *path);
/* Opens the directory that has the host's file as the agent is to see it. */
int tree_open_source(const struct tree *tree, const char *path);
/* Puts a version in the view, whatever the agent has there. */
int tree_put(struct mirror *mirror, const char *path, const struct version *version);

/* Adds the paths of the live nodes. */
void list_live(const struct mirror *mirror, struct strv *paths);
/* Whether the path lies in the part of a tree that is copied, and is not hidden. */
bool tree_shows(const struct mirror *mirror, const char *path);

/* Takes the version over. */
void base_set(struct mirror *mirror, struct node *node, struct version *version);
/* The same by path, for a version that may be neither the host's nor the view's. */
int base_set_at(struct mirror *mirror, const char *path, struct version *version);
/* Frees the node and all below it. */
void base_remove(struct mirror *mirror, struct node *node);
/* Whether the upper layer's file, from upper_stat(), is as the base has it. node may be NULL. */
bool base_matches_view(const struct mirror *mirror, struct node *node, int upper_fd,
                       const char *name, const struct stat *st);
/* These two record that the file equals the base. */
void base_stamp_view(struct node *node, const struct stat *st);
void base_stamp_host(struct node *node, const struct stat *st);
