/*
 * What a container has of the account's home besides the views: a link to each toolchain from its
 * usual place, the named keys of tools' settings, and git's name and ignore rules.
 */
#pragma once

#include "container/container.h"

/* Call it from image_furnish(), with the account's rights. Init then applies INSIDE_HOME_FILES. */
int home_files_lay_out(const struct container_spec *spec, struct error *err);

/* Appends all that would be laid out, as fingerprint_take() does. */
void home_files_fingerprint(const struct profile *profile, struct buf *out);

/*
 * The store that pnpm has filled the workspace's node_modules from, or NULL. pnpm works only with a
 * store at that path. The caller frees it.
 */
char *home_files_pnpm_store(const struct profile *profile);
