/* The helper programs, sbsh-*, which lie together in ../libexec/sbsh/ from the other programs. */
#pragma once

#include "base/error.h"

/* The caller frees it. NULL without /proc. */
char *helper_path(const char *name);
/* A descriptor for fexecve(), or a negative errno. */
int helper_open(const char *name, struct error *err);
