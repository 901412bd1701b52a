/*
 * An overlay meets its layers with the rights of whoever made it, and checks its user's only
 * against the topmost layer that has a name. These are root's ways to make one that reads no more
 * than an account could. Each returns a detached mount, or a negative errno.
 */
#pragma once

#include "container/layer/idmap.h"
#include "container/overlay.h"

/* A read-only one, with the rights of these ids over files and no others, even for uid 0. */
int overlay_mount_as(const struct file_ids *ids, const struct overlay_spec *spec,
                     struct error *err);

/*
 * One that takes writes, as the account itself would make it: in a user namespace, whose
 * capabilities reach only the account's own files. In place of spec's descriptors it opens the
 * paths hiding and source there. The caller must have the account's groups.
 */
int overlay_mount_contained(const struct account *account, const struct overlay_spec *spec,
                            const char *hiding, const char *source, struct error *err);

/*
 * Root meets files with these ids until file_ids_restore(), which it calls whatever the result. It
 * keeps their groups.
 */
bool file_ids_assume(const struct file_ids *ids);
void file_ids_restore(void);
