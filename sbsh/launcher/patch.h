/* --patch: the workspace takes writes for as long as agent-sandbox runs, and they are saved. */
#pragma once

#include "local/local.h"

/*
 * An MCP client may kill its server within a second of asking it to end. So the work goes on in a
 * child, in which this returns. The parent passes signals on, and exits as the child does.
 */
int patch_shelter(struct error *err);

/* Does nothing for a NULL path. The file is opened now, so that no work is done in vain. */
int patch_prepare(const char *path, struct engine *engine, int *ret_fd, struct error *err);

/* Writes the patch, unless fd is -1. Returns status, or 125 if the patch is not whole. */
int patch_save(const struct launch *launch, int fd, int status);
