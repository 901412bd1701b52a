/* agent-sandbox --patch: patch_prepare() before the command, and patch_write() after it. */
#pragma once

#include "local/local.h"
#include "sessions/control.h"

enum delivery {
	DELIVERED_NOTHING,  /* Or not all of the files. */
	DELIVERED_FILES,    /* But not the commits. */
	DELIVERED_BY_APPLY, /* Which leaves tags, the stash and new repositories in the session. */
	DELIVERED_ALL,
};

/*
 * An MCP client may follow SIGTERM with SIGKILL at once. So this forks, and returns in the child.
 * The parent passes signals on, and its death is a SIGTERM.
 */
int patch_shelter(struct error *err);

/* Opens the file and leaves it as it is. It does nothing if path is NULL. */
int patch_prepare(const char *path, struct engine *engine, int *ret_fd, struct error *err);
/* It never puts an empty patch in the place of another. session may be NULL. It prints failures. */
enum delivery patch_write(const char *path, int fd, const struct session_entry *session);
