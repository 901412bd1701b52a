/*
 * Without root, the kernel makes no overlay of a directory that holds a mount. Such a directory is
 * shown in parts: a skeleton of the directories that lead to mounts, and on that a view of each of
 * their files and other directories.
 */
#pragma once

#include "base/error.h"

/* Shows a regular file, or a directory under the hide layer at the path layer, which it may move.
 */
typedef int split_handler(const char *path, int fd, const char *layer, void *context,
                          struct error *err);

struct split {
	const char *path; /* Canonical. */
	int fd;
	const char *layer;    /* From hide_layer_make(). */
	const char *skeleton; /* A free path. */
	split_handler *show;
	void *context;
};

/* Makes the skeleton, and calls show for each part, with a NULL layer for a file. */
int split_directory(const struct split *split, struct error *err);
