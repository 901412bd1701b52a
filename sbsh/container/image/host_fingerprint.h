/*
 * A container shows the host's files as they are whenever it looks, but some things are settled
 * when it is made: which directories it shows, and what is hidden in them. A fingerprint is those
 * facts as bytes. An unused container or overlay is as good as new while the fingerprint is what it
 * was before that was made.
 */
#pragma once

#include "base/buf.h"
#include "container/hide/hide.h"
#include "policy/profile.h"

/*
 * Appends the facts of the workspace, `mounts` and `toolchains`. hide has been through
 * hide_search(). It reads names, attributes and git's small files. Fails if it cannot see
 * what the account might.
 */
int fingerprint_take(const struct profile *profile, const struct hide_spec *hide, struct buf *out);

/* Adds the canonical path of each of those, the workspace first, and of a worktree's repository. */
int fingerprint_list_views(const struct profile *profile, struct strv *views);

/* Appends which file has this name, or that none has, its rights, and when it last changed. */
int fingerprint_file(const char *path, struct buf *out);
/* The same, with the time of a directory too. */
int fingerprint_times(const char *path, struct buf *out);
/* The same, without any time. */
int fingerprint_identity(const char *path, struct buf *out);
