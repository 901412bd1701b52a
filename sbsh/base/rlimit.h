#pragma once

#include <sys/resource.h>

/* Raises a soft limit to the hard one, if it can. */
static inline void rlimit_raise(int resource)
{
	struct rlimit limit;

	if (getrlimit(resource, &limit) == 0)
		(void)setrlimit(resource, &(struct rlimit){ limit.rlim_max, limit.rlim_max });
}
