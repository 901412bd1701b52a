/* What differs between the host's workspace and the agent's. It reads only where there were writes.
 */
#pragma once

#include <sys/stat.h>

#include "base/strv.h"

enum side {
	OLD,
	NEW,
	SIDE_COUNT
};

struct trees {
	int fds[SIDE_COUNT];
	int upper_fd;
	int overwritten_files_fd;
	char *workspace;
	char *repository;           /* From repository_place(). */
	struct strv hidden;         /* Globs. */
	struct strv hidden_parents; /* The host's directories that have a hidden file. */
	struct strv denied;         /* Globs for what the policy keeps out of patches. */
	struct timespec began;      /* The layer's birth. */
};

/* Git's modes. 0 stands for absence. */
#define MODE_FILE 0100644
#define MODE_PROGRAM 0100755
#define MODE_LINK 0120000

/* A path that may have changed: the contents are yet to be compared. */
struct change {
	char *path;
	unsigned modes[SIDE_COUNT];
	bool host_changed; /* Since the layer began. Deleting it counts. */
};

enum omission {
	OMITTED_GIT,
	OMITTED_IGNORED,
	OMITTED_HIDDEN,
	OMITTED_DENIED,
	OMITTED_SPECIAL,
	OMITTED_UNREADABLE,
	OMITTED_HOLLOW,
	OMISSION_COUNT
};

struct changes {
	struct change *items;
	size_t len;
	struct strv omitted[OMISSION_COUNT];
};

void changes_find(const struct trees *trees, struct changes *ret_changes);
void changes_free(struct changes *changes);
