/* Files that were deleted in one place and made in another, with the same content. */
#pragma once

#include "diff/changes.h"

/* For each change, its partner in a rename, or NULL. The caller frees the array. */
const struct change **renames_find(const struct trees *trees, const struct changes *changes);
