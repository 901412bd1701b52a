/*
 * Views for a container under userns-remap, where the command has other ids on the host than the
 * account. An overlay cannot be idmapped, so it lies on an idmapped mount, and is made with the
 * command's ids.
 */
#pragma once

#include "base/spawn.h"
#include "container/views.h"

/* For struct views: an idmapped copy of the source, which is all that a file needs. */
int remap_source(const struct view_parts *parts, void *context, struct error *err);

/* After views_open(): takes the command's ids for good, and makes the directories' overlays. */
int remap_finish(struct views *views, const struct user_ids *command, struct error *err);
