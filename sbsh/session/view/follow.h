#pragma once

#include "session/view/pass.h"

/* Follows the paths that the watch has reported and those deferred, and keeps git's view whole. */
int follow_host(struct pass *pass);
/* Appends the first few of these paths, relative to the workspace, and a newline. */
void add_path_list(const struct mirror *mirror, const struct strv *paths, struct buf *out);
