/* The person behind this process, for the field `by` of a record. */
#pragma once

#include "base/alloc.h"

/* The name, or else the number, of the user who logged in. The caller frees it. */
NEVER_NULL char *actor_name(void);
