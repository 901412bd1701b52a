#include "container/filter.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "filters.inc"

#define PROGRAM(ID, name) [FILTER_##ID] = { ARRAY_LEN(name##_filter), name##_filter },

static const struct sock_fprog programs[] = { FILTERS(PROGRAM) };

static int install(enum filter filter, unsigned long flags)
{
	/* Without this flag, kernels before 5.16 slow every filtered process with SSBD. */
	return (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER,
	                    flags | SECCOMP_FILTER_FLAG_SPEC_ALLOW, &programs[filter]);
}

int filter_listen(enum filter filter)
{
	/* A signal then cannot break off a call that the listener has received. From Linux 5.19. */
	int fd = install(filter,
	                 SECCOMP_FILTER_FLAG_NEW_LISTENER | SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV);

	if (fd < 0 && errno == EINVAL)
		fd = install(filter, SECCOMP_FILTER_FLAG_NEW_LISTENER);
	return fd < 0 ? -errno : fd;
}

int filter_load(enum filter filter, struct error *err)
{
	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 || install(filter, 0) < 0)
		return error_set(err, errno, "cannot load the seccomp filter");
	return 0;
}
