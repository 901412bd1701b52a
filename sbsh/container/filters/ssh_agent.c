/* The filter of the process that holds SSH keys, and of the ssh-agent and ssh-add that it starts.
 */
#include <sched.h>
#include <sys/socket.h>

#include "container/filters/rules.h"

static const char ssh_agent_syscalls[] =
	/* Descriptors, libraries, and the directory of the sockets */
	"read readv pread64 write writev lseek close close_range dup dup2 dup3 fcntl pipe2 "
	"memfd_create openat stat lstat fstat newfstatat statx statfs getdents64 access faccessat "
	"faccessat2 readlink readlinkat getcwd chdir umask mkdir mkdirat rmdir unlink unlinkat "
	/* Sockets */
	"bind listen accept accept4 connect shutdown getsockname getsockopt setsockopt sendto "
	"sendmsg recvfrom recvmsg "
	/* Waiting */
	"poll ppoll futex clock_nanosleep rt_sigaction rt_sigprocmask rt_sigreturn sigaltstack "
	"restart_syscall "
	/* Memory */
	"brk mmap munmap mremap mprotect madvise mlock munlock "
	/* Starting the programs. ssh-agent gives up its group and forbids core dumps. */
	"execve wait4 exit exit_group arch_prctl prctl set_tid_address set_robust_list rseq "
	"setgid setresgid getrlimit setrlimit prlimit64 "
	/* Facts */
	"getpid getppid gettid getuid geteuid getgid getegid getrandom clock_gettime gettimeofday "
	"time uname sysinfo sched_getaffinity";

void ssh_agent_rules(scmp_filter_ctx filter)
{
	const unsigned long fork_flags = CSIGNAL | CLONE_CHILD_SETTID | CLONE_CHILD_CLEARTID;

	add_all(filter, SCMP_ACT_ALLOW, ssh_agent_syscalls);
	RULE(filter, SCMP_ACT_ALLOW, socket, 1, INT_IS(0, AF_UNIX));
	RULE(filter, SCMP_ACT_ALLOW, clone, 1, BITS_ARE(0, ~fork_flags, 0));
}
