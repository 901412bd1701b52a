/* glob(3) takes any failure for "no such file". This one ends the process on a shortage. */
#pragma once

#include <glob.h>

#include "base/strv.h"

/* Adds the paths that match, with glob(3)'s flags. */
void glob_add(const char *pattern, int flags, struct strv *paths);
