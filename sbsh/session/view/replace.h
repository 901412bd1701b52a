/* Replaces a file of the view while commands may be using it. Failures are negative errnos. */
#pragma once

#include "session/view/node.h"

/* The name that a file has on its way in or out. */
#define ASIDE ".sbsh-replacing"

struct replacement {
	int view_fd;  /* The file's directory, in the overlay */
	int upper_fd; /* and in its upper layer. */
	const char *name;
	const struct stat *old;        /* From upper_stat(). */
	const struct version *version; /* With a mode of 0, the file is removed. */
	struct timespec mtime;
};

/* -EBUSY if the file has changed since old, or is open for writing. It then stays as it is. */
int replace_file(const struct store *store, const struct replacement *replacement);

/* The mode is 0 for a whiteout, for no file, and for a negative upper_fd. */
struct stat upper_stat(int upper_fd, const char *name);
