/* An imported image as sbshctl's own root, so that a verdict rests on the files that a run meets.
 */
#pragma once

#include "base/error.h"
#include "policy/profile.h"

/* Does nothing for other images. The workspace and `mounts` stay in sight. Nothing is run. */
int preview_enter(struct profile *profile, struct error *err);
