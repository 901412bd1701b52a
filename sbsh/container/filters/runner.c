/* The filter of sbsh-runner, from when its container exists. It can open and start nothing. */
#include <sched.h>
#include <sys/ioctl.h>

#include "container/filters/rules.h"

static const char runner_syscalls[] =
	/* The caller's streams, the container's, and the two sockets */
	"read readv write writev pread64 pwrite64 lseek ftruncate fstat newfstatat statx fcntl "
	"close dup dup3 memfd_create pipe2 eventfd2 splice tee sendmsg recvmsg recvfrom getsockopt "
	"shutdown "
	"poll ppoll "
	/* Ending the container */
	"pidfd_send_signal waitid "
	/* Threads and memory */
	"futex set_robust_list rseq rt_sigaction rt_sigprocmask rt_sigreturn sigaltstack "
	"restart_syscall sched_yield sched_getaffinity exit exit_group brk mmap munmap mremap "
	"mprotect madvise "
	/* Facts */
	"getpid gettid getrandom clock_gettime clock_nanosleep";

/* With glibc 2.42's TCGETS2 and TCSETS2, which its headers hide. TIOCSTI is not among them. */
static const unsigned terminal_requests[] = { TCGETS,     TCSETS,     0x802c542a,  0x402c542b,
	                                      TIOCGWINSZ, TIOCSWINSZ, TIOCGPTPEER, FIONREAD };

void runner_rules(scmp_filter_ctx filter)
{
	add_all(filter, SCMP_ACT_ALLOW, runner_syscalls);
	RULE(filter, SCMP_ACT_ALLOW, clone, 1, BITS_ARE(0, CLONE_THREAD, CLONE_THREAD));
	for (size_t i = 0; i < ARRAY_LEN(terminal_requests); i++)
		RULE(filter, SCMP_ACT_ALLOW, ioctl, 1, INT_IS(1, terminal_requests[i]));
}
