/* The filter of sbsh-proxy. */
#include <fcntl.h>
#include <linux/netlink.h>
#include <sched.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "container/filters/rules.h"

static const char proxy_syscalls[] =
	/* Descriptors, and the files of the resolver and of the trusted roots */
	"read readv pread64 write writev lseek close pipe2 stat fstat newfstatat statx getdents64 "
	"access faccessat faccessat2 "
	/* Sockets */
	"accept4 bind connect shutdown getsockname getpeername getsockopt setsockopt sendto "
	"sendmsg sendmmsg recvfrom recvmsg "
	/* Waiting, and the resolver's threads */
	"poll ppoll epoll_create1 epoll_ctl epoll_wait epoll_pwait epoll_pwait2 futex sched_yield "
	"set_robust_list rseq rt_sigaction rt_sigprocmask rt_sigreturn sigaltstack "
	"restart_syscall exit exit_group "
	/* Memory, with the modules of the name service */
	"brk mmap munmap mremap mprotect madvise mlock mlockall "
	/* Facts */
	"getpid gettid getuid geteuid getgid getegid getrlimit getrandom clock_gettime "
	"clock_getres gettimeofday time uname sysinfo sched_getaffinity";

void proxy_rules(scmp_filter_ctx filter)
{
	add_all(filter, SCMP_ACT_ALLOW, proxy_syscalls);
	RULE(filter, SCMP_ACT_ALLOW, openat, 1, BITS_ARE(2, O_ACCMODE | O_CREAT | O_TRUNC, 0));
	/* Not AF_UNIX, behind which Docker and systemd would start programs for it. */
	RULE(filter, SCMP_ACT_ALLOW, socket, 1, INT_IS(0, AF_INET));
	RULE(filter, SCMP_ACT_ALLOW, socket, 1, INT_IS(0, AF_INET6));
	RULE(filter, SCMP_ACT_ALLOW, socket, 2, INT_IS(0, AF_NETLINK), INT_IS(2, NETLINK_ROUTE));
	RULE(filter, SCMP_ACT_ALLOW, clone, 1, BITS_ARE(0, CLONE_THREAD, CLONE_THREAD));
	RULE(filter, SCMP_ACT_ALLOW, ioctl, 1, INT_IS(1, FIONREAD));
	RULE(filter, SCMP_ACT_ALLOW, fcntl, 1, INT_IS(1, F_GETFD));
	RULE(filter, SCMP_ACT_ALLOW, fcntl, 1, INT_IS(1, F_SETFD));
	RULE(filter, SCMP_ACT_ALLOW, fcntl, 1, INT_IS(1, F_GETFL));
	RULE(filter, SCMP_ACT_ALLOW, fcntl, 1, INT_IS(1, F_SETFL));
	RULE(filter, SCMP_ACT_ALLOW, prlimit64, 1, SCMP_CMP(2, SCMP_CMP_EQ, 0));
	/* By which getaddrinfo_a() says that it has an answer. */
	RULE(filter, SCMP_ACT_ALLOW, rt_sigqueueinfo, 1, INT_IS(1, SIGUSR1));
}
