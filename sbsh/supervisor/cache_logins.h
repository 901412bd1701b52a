/* Download caches record the URLs that they fetched, with any login or token that those held. */
#pragma once

#include "policy/profile.h"

/*
 * Adds absolute globs for the files of `toolchains` that may hold one. A cache is too large to read
 * for each command, so its tool's settings tell whether it was filled from such a URL.
 */
void cache_logins_withhold(const struct profile *profile, struct strv *globs);
