/* A directory of the host as an overlay, through which its sockets and FIFOs are dead. */
#pragma once

#include "base/error.h"
#include "base/strv.h"

/* Returns a detached, read-only mount of the directory under a hide layer, or -errno. */
int overlay_new(const char *source, int source_fd, const char *layer, struct error *err);

/* The failure to mount an overlay of source, with its likely cause. Returns -errnum. */
int overlay_explain(const char *source, int errnum, struct error *err);

/*
 * Makes the overlay mounted at path forget every name that is not in use, so that it looks at its
 * layers again.
 */
int overlay_forget(const char *path, bool is_read_only);

/* Whether something is mounted within the canonical path source. The second fails if so. */
bool overlay_has_mounts(const char *source);
int overlay_refuse_mounts(const char *source, struct error *err);
bool overlay_any_has_mounts(const struct strv *sources);
/* Whether one of them has a mount now, if any has come or gone since /proc/self/mounts was opened.
 */
bool overlay_gained_mount(int mounts_fd, const struct strv *sources);
