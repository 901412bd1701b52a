/*
 * The filter of sbsh-daemon, which its supervisors inherit. It leaves room for the modules of the
 * name service, and none to start a program, trace, mount, or make a namespace.
 */
#include <linux/netlink.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "container/filters/rules.h"

#define NAMESPACES \
	(CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWUTS | \
	 CLONE_NEWCGROUP)

static const char daemon_syscalls[] =
	/* Descriptors */
	"read readv pread64 write writev pwrite64 lseek close close_range dup dup2 dup3 fcntl "
	"flock "
	"pipe2 ftruncate fsync fdatasync memfd_create "
	/* Looking at files */
	"open openat openat2 access faccessat faccessat2 stat lstat fstat newfstatat statx statfs "
	"fstatfs getdents64 getcwd readlink readlinkat getxattr lgetxattr fgetxattr "
	/* The copy of /etc */
	"mkdir mkdirat symlinkat unlinkat chmod fchmodat umask utimensat "
	/* Sockets */
	"socketpair accept4 bind connect shutdown getsockname getpeername getsockopt setsockopt "
	"sendto sendmsg sendmmsg recvfrom recvmsg "
	/* Waiting */
	"poll ppoll select pselect6 epoll_create1 epoll_ctl epoll_wait epoll_pwait eventfd2 "
	"signalfd4 timerfd_create timerfd_settime futex nanosleep clock_nanosleep alarm setitimer "
	"sched_yield restart_syscall inotify_init1 inotify_add_watch "
	/* Memory */
	"brk mmap munmap mremap mprotect madvise mlock mlock2 munlock "
	/* Processes, signals, and giving up rights */
	"wait4 waitid exit exit_group setsid set_robust_list rseq kill tgkill rt_sigaction "
	"rt_sigprocmask rt_sigreturn sigaltstack prctl capget capset seccomp "
	/* Facts */
	"setfsuid setfsgid "
	"getpid getppid gettid getuid geteuid getgid getegid getresuid getresgid getgroups "
	"getrlimit prlimit64 getrandom clock_gettime clock_getres gettimeofday time uname sysinfo "
	"sched_getaffinity";

void daemon_rules(scmp_filter_ctx filter)
{
	add_all(filter, SCMP_ACT_ALLOW, daemon_syscalls);
	RULE(filter, SCMP_ACT_ALLOW, clone, 1, BITS_ARE(0, NAMESPACES, 0));
	RULE(filter, SCMP_ACT_ALLOW, socket, 1, INT_IS(0, AF_UNIX));
	RULE(filter, SCMP_ACT_ALLOW, socket, 1, INT_IS(0, AF_INET));
	RULE(filter, SCMP_ACT_ALLOW, socket, 1, INT_IS(0, AF_INET6));
	RULE(filter, SCMP_ACT_ALLOW, socket, 2, INT_IS(0, AF_NETLINK), INT_IS(2, NETLINK_ROUTE));
	RULE(filter, SCMP_ACT_ALLOW, ioctl, 1, INT_IS(1, FIONREAD));
}
