#include "container/filter.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "filters.inc"

static const struct sock_fprog programs[] = {
	[FILTER_CONTAINER] = { ARRAY_LEN(container_filter), container_filter },
	[FILTER_COMMAND] = { ARRAY_LEN(command_filter), command_filter },
	[FILTER_TRACED] = { ARRAY_LEN(traced_filter), traced_filter },
	[FILTER_EDITOR] = { ARRAY_LEN(editor_filter), editor_filter },
	[FILTER_PROXY] = { ARRAY_LEN(proxy_filter), proxy_filter },
};

int filter_load(enum filter filter, struct error *err)
{
	/* Without the flag, kernels before 5.16 slow every filtered process with SSBD. */
	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 ||
	    syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_SPEC_ALLOW,
	            &programs[filter]) < 0)
		return error_set(err, errno, "cannot load the seccomp filter");
	return 0;
}
