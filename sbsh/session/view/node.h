/* The base as a tree in memory. */
#pragma once

#include "session/view/store.h"

/* What tells, without reading it, that a file is as it was. A zeroed one matches no file. */
struct file_stamp {
	struct timespec ctime;
	struct timespec mtime;
	uint64_t inode;
	uint64_t size;
};

struct file_stamp file_stamp_of(const struct stat *st);
bool file_stamp_matches(const struct file_stamp *stamp, const struct stat *st);
/* Whether a file with this time may change again within the same tick of the clock. */
bool file_is_recent(struct timespec when);

struct node {
	char *name;
	struct node *parent;
	struct node **children; /* Sorted by name. */
	size_t child_count;

	struct version base;    /* A directory has only its mode. */
	struct file_stamp host; /* The host's file, when it last equalled the base. */
	struct file_stamp view; /* Likewise the view's. */
	uint64_t attempt;       /* A hash of both files' stamps at the last attempt to follow. */
	bool has_waited;        /* That attempt found the file held, or changed by both. */
	bool doubts_host; /* These two say that the file may have changed and kept its stamp. */
	bool doubts_view;
	bool is_deleted;      /* By both sides, while its base is kept to tell a rename by. */
	bool is_live;         /* It is not copied: the host's own shows through the overlay. */
	bool is_ignored;      /* That is the reason. */
	bool is_lazy;         /* Or that the session has only one command: lazy.c. */
	uint64_t sparse_size; /* If not 0, the reason is that it is a huge sparse file. */
	bool is_merged;       /* A directory that leads to a live node, and so is in the mask. */
};

/* These two take NULL for a parent that has no children. */
struct node *node_child(const struct node *parent, const char *name);
struct node *node_find(struct node *top, const char *relative_path);
/* The child of that name, which is made if it is missing. */
NEVER_NULL struct node *node_add(struct node *parent, const char *name);
/* Frees the node and all below it. Their versions must have been released. */
void node_remove(struct node *node);

static inline bool node_is_dir(const struct node *node)
{
	return node && S_ISDIR(node->base.mode);
}

static inline bool node_is_file(const struct node *node)
{
	return node && node->base.mode && !S_ISDIR(node->base.mode);
}
