/* The paths that the policy keeps out of patches, with the symlinks that could get round that. */
#pragma once

#include "base/strv.h"

/* Adds where the host's symlinks on denied paths lead: to deny a link denies its target. */
void denied_add_link_targets(struct strv *denied, const char *workspace);
/* Whether a symlink at path would lie on the way to a denied path, and so decide what that holds.
 */
bool denied_lies_beyond(const struct strv *denied, const char *path);
