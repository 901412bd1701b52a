/*
 * An overlay meets its layers with the rights of whoever made it, and checks its user's only
 * against the topmost layer that has a name. These are root's ways to make one that reads no more
 * than an account could, once the caller has that account's groups. Each returns a detached mount,
 * or a negative errno.
 */
#pragma once

#include "container/overlay.h"
#include "policy/account.h"

/* A read-only one, with the account's rights over files and no others. */
int overlay_mount_as(const struct account *account, const struct overlay_spec *spec,
                     struct error *err);

/*
 * One that takes writes, as the account itself would make it: in a user namespace, whose
 * capabilities reach only the account's own files. In place of spec's descriptors it opens the
 * paths hiding and source there.
 */
int overlay_mount_contained(const struct account *account, const struct overlay_spec *spec,
                            const char *hiding, const char *source, struct error *err);
