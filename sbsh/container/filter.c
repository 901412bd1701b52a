#include "container/filter.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "filters.inc"

#define PROGRAM(ID, name) [FILTER_##ID] = { ARRAY_LEN(name##_filter), name##_filter },

static const struct sock_fprog programs[] = { FILTERS(PROGRAM) };

int filter_load(enum filter filter, struct error *err)
{
	/* Without the flag, kernels before 5.16 slow every filtered process with SSBD. */
	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 ||
	    syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_SPEC_ALLOW,
	            &programs[filter]) < 0)
		return error_set(err, errno, "cannot load the seccomp filter");
	return 0;
}
