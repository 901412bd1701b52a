#include "pam/sftp_guard.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/contract.h"

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define SKIP_UNLESS(value, count) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, 0, count)
#define SKIP_IF(value, count) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, count, 0)

bool sftp_guard_load(void)
{
	struct sock_filter steps[] = {
		LOAD(nr),
		SKIP_UNLESS(SYS_prctl, 7),
		LOAD(args[0]),
		SKIP_UNLESS(PR_SET_DUMPABLE, 5),
		LOAD(args[1]),
		SKIP_UNLESS(0, 3),
		LOAD(args[2]),
		SKIP_IF(UNDUMPABLE_BY_SBSH, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog program = { sizeof(steps) / sizeof(steps[0]), steps };

	return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_SPEC_ALLOW,
	               &program) == 0;
}
