/* The key `toolchains`: directories and programs that are shown, and put on the PATH, if there. */
#pragma once

#include "policy/profile.h"

/* Whether the item is $NAME, which stands for the caller's virtual or conda environment. */
bool toolchain_is_variable(const char *item);

/* Adds to the profile's mounts, programs and variables. The caller frees the new PATH. */
NEVER_NULL char *toolchains_apply(struct profile *profile, const char *path);
