/* Names for what is written beside a file, to be renamed over it. */
#pragma once

#include <string.h>

#include "base/alloc.h"

#define ASIDE_PREFIX ".sbsh-"
#define ASIDE_DIGITS 16

/* The caller frees it. */
static inline char *aside_name(void)
{
	return xasprintf(ASIDE_PREFIX "%08x%08x", arc4random(), arc4random());
}

static inline bool is_aside_name(const char *name)
{
	size_t len = strlen(ASIDE_PREFIX);

	return strncmp(name, ASIDE_PREFIX, len) == 0 && strlen(name + len) == ASIDE_DIGITS &&
	       strspn(name + len, "0123456789abcdef") == ASIDE_DIGITS;
}
