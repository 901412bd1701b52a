/* What the container holds in place of a secret. */
#pragma once

#include "base/alloc.h"

/*
 * Random text of the value's shape, since clients check it: the same length, vendor's prefix,
 * separators and kinds of character. It never equals the value. The caller frees it.
 */
NEVER_NULL char *placeholder_for(const char *value);
