/*
 * On top of the daemon's filter, for a supervisor. All supervisors are one user with sbsh-daemon,
 * so this forbids the ways in which a process reaches others of its user.
 */
#include <fcntl.h>
#include <sched.h>

#include "container/filters/rules.h"

void supervisor_rules(scmp_filter_ctx filter)
{
	add_all(filter, DENY, "kill tgkill");
	/* These name a process for the kernel to signal. */
	RULE(filter, DENY, fcntl, 1, INT_IS(1, F_SETOWN));
	RULE(filter, DENY, fcntl, 1, INT_IS(1, F_SETOWN_EX));
	RULE(filter, DENY, prlimit64, 1, SCMP_CMP(0, SCMP_CMP_NE, 0));
	RULE(filter, DENY, clone, 1, BITS_ARE(0, CLONE_THREAD, 0));
}
