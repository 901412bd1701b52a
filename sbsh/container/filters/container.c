/* The filters of a container. A call that is not named fails with ENOSYS, so libc tries another. */
#include <linux/netlink.h>
#include <sched.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "container/filters/rules.h"

static const char allowed_syscalls[] =
	/* Descriptors */
	"read readv pread64 preadv preadv2 write writev pwrite64 pwritev pwritev2 lseek close "
	"close_range dup dup2 dup3 fcntl flock ioctl pipe pipe2 splice tee vmsplice sendfile "
	"copy_file_range fadvise64 readahead fallocate ftruncate fsync fdatasync "
	"sync_file_range syncfs sync "
	/* Files */
	"open openat openat2 creat access faccessat faccessat2 stat lstat fstat newfstatat statx "
	"statfs fstatfs getdents getdents64 getcwd chdir fchdir readlink readlinkat mkdir mkdirat "
	"rmdir mknod mknodat link linkat symlink symlinkat unlink unlinkat rename renameat "
	"renameat2 truncate chmod fchmod fchmodat chown fchown lchown fchownat umask utime utimes "
	"utimensat futimesat getxattr lgetxattr fgetxattr listxattr llistxattr flistxattr "
	"setxattr lsetxattr fsetxattr removexattr lremovexattr fremovexattr "
	/* Waiting */
	"poll ppoll select pselect6 epoll_create epoll_create1 epoll_ctl epoll_wait epoll_pwait "
	"epoll_pwait2 eventfd eventfd2 signalfd signalfd4 timerfd_create timerfd_gettime "
	"timerfd_settime inotify_init inotify_init1 inotify_add_watch inotify_rm_watch futex "
	"futex_waitv io_setup io_destroy io_submit io_cancel io_getevents "
	/* Memory */
	"brk mmap munmap mremap mprotect madvise msync mincore mlock mlock2 munlock mlockall "
	"munlockall membarrier memfd_create get_mempolicy pkey_alloc pkey_free pkey_mprotect "
	/* Processes */
	"fork vfork execve execveat exit exit_group wait4 waitid getpid getppid gettid getpgid "
	"getpgrp setpgid getsid setsid set_tid_address set_robust_list get_robust_list rseq prctl "
	"arch_prctl personality getrlimit setrlimit prlimit64 getrusage getpriority setpriority "
	"ioprio_get ioprio_set pidfd_open restart_syscall getcpu sched_yield sched_getaffinity "
	"sched_setaffinity sched_getattr sched_setattr sched_getparam sched_setparam "
	"sched_getscheduler sched_setscheduler sched_get_priority_max sched_get_priority_min "
	"sched_rr_get_interval "
	/* For the gate, and for debuggers where there is no gate */
	"ptrace process_vm_readv process_vm_writev "
	/* Identity, which cannot change, and further confinement */
	"getuid geteuid getgid getegid getresuid getresgid getgroups setuid setgid setreuid "
	"setregid setresuid setresgid setfsuid setfsgid setgroups capget capset seccomp "
	"landlock_create_ruleset landlock_add_rule landlock_restrict_self "
	/* Signals */
	"kill tkill tgkill pidfd_send_signal rt_sigaction rt_sigprocmask rt_sigreturn "
	"rt_sigpending rt_sigsuspend rt_sigtimedwait rt_sigqueueinfo rt_tgsigqueueinfo "
	"sigaltstack pause alarm "
	/* Time and the system */
	"time times gettimeofday clock_gettime clock_getres clock_nanosleep nanosleep getitimer "
	"setitimer timer_create timer_delete timer_gettime timer_settime timer_getoverrun uname "
	"sysinfo getrandom "
	/* Sockets, and IPC within the container's namespace */
	"bind listen accept accept4 connect shutdown getsockname getpeername getsockopt "
	"setsockopt sendto sendmsg sendmmsg recvfrom recvmsg recvmmsg shmget shmat shmdt shmctl "
	"semget semop semtimedop semctl msgget msgsnd msgrcv msgctl mq_open mq_unlink "
	"mq_timedsend mq_timedreceive mq_notify mq_getsetattr";

static const char privileged_syscalls[] =
	"mount umount2 pivot_root chroot setns fsopen fsconfig fsmount fspick move_mount "
	"open_tree mount_setattr keyctl add_key request_key bpf perf_event_open userfaultfd "
	"pidfd_getfd kcmp open_by_handle_at fanotify_init syslog reboot kexec_load "
	"kexec_file_load init_module finit_module delete_module swapon swapoff acct quotactl "
	"settimeofday clock_settime sethostname setdomainname iopl ioperm vhangup";

static const unsigned long namespace_flags[] = {
	CLONE_NEWUSER, CLONE_NEWNS,  CLONE_NEWPID,    CLONE_NEWNET,
	CLONE_NEWIPC,  CLONE_NEWUTS, CLONE_NEWCGROUP,
};

/* clone3() is left out: its flags lie in memory, where no filter can see them. */
void container_rules(scmp_filter_ctx filter)
{
	unsigned long namespaces = 0;

	for (size_t i = 0; i < ARRAY_LEN(namespace_flags); i++)
		namespaces |= namespace_flags[i];
	add_all(filter, SCMP_ACT_ALLOW, allowed_syscalls);
	add_all(filter, DENY, privileged_syscalls);
	RULE(filter, SCMP_ACT_ALLOW, clone, 1, BITS_ARE(0, namespaces, 0));
	RULE(filter, SCMP_ACT_ALLOW, unshare, 1, BITS_ARE(0, namespaces, 0));
	/* Other families, such as AF_VSOCK, are not confined by a network namespace. */
	RULE(filter, SCMP_ACT_ALLOW, socket, 1, INT_IS(0, AF_UNIX));
	RULE(filter, SCMP_ACT_ALLOW, socket, 1, INT_IS(0, AF_INET));
	RULE(filter, SCMP_ACT_ALLOW, socket, 1, INT_IS(0, AF_INET6));
	RULE(filter, SCMP_ACT_ALLOW, socket, 2, INT_IS(0, AF_NETLINK), INT_IS(2, NETLINK_ROUTE));
	RULE(filter, SCMP_ACT_ALLOW, socket, 2, INT_IS(0, AF_NETLINK),
	     INT_IS(2, NETLINK_SOCK_DIAG));
	RULE(filter, SCMP_ACT_ALLOW, socketpair, 1, INT_IS(0, AF_UNIX));
}

void command_rules(scmp_filter_ctx filter)
{
	/* The container's filter stops these too, but with a misleading ENOSYS. */
	for (size_t i = 0; i < ARRAY_LEN(namespace_flags); i++) {
		RULE(filter, DENY, clone, 1, BITS_ARE(0, namespace_flags[i], namespace_flags[i]));
		RULE(filter, DENY, unshare, 1, BITS_ARE(0, namespace_flags[i], namespace_flags[i]));
	}
	RULE(filter, DENY, ioctl, 1, INT_IS(1, TIOCSTI));
	RULE(filter, DENY, ioctl, 1, INT_IS(1, TIOCLINUX));
	RULE(filter, DENY, ioctl, 1, INT_IS(1, TIOCSETD));
	/* Starving init of descriptors or memory. */
	RULE(filter, DENY, prlimit64, 2, INT_IS(0, 1), SCMP_CMP(2, SCMP_CMP_NE, 0));
	/* A core limit of 0 would let dumps reach a pipe, but gpg and others insist on setting it.
	 */
	RULE(filter, PRETEND, setrlimit, 1, INT_IS(0, RLIMIT_CORE));
	RULE(filter, PRETEND, prlimit64, 2, INT_IS(1, RLIMIT_CORE), SCMP_CMP(2, SCMP_CMP_NE, 0));
}

static void gate_rules(scmp_filter_ctx filter, uint32_t on_debugging)
{
	const unsigned long fs_mask = CLONE_FS | CLONE_THREAD | CLONE_UNTRACED;

	command_rules(filter);
	add_all(filter, DENY, "process_vm_readv process_vm_writev");
	add_all(filter, on_debugging, "ptrace");
	/* LeakSanitizer starts its tracer so. */
	RULE(filter, on_debugging, clone, 1, BITS_ARE(0, CLONE_UNTRACED, CLONE_UNTRACED));
	/* Another process could change the working directory while the gate judges a script. */
	RULE(filter, DENY, clone, 1, BITS_ARE(0, fs_mask, CLONE_FS));
}

void traced_rules(scmp_filter_ctx filter)
{
	gate_rules(filter, DENY);
}

void explained_rules(scmp_filter_ctx filter)
{
	gate_rules(filter, SCMP_ACT_NOTIFY);
}

/* For init/restart.h. The signals are those that come in the course of a program's work. */
static void restart_rules(scmp_filter_ctx filter)
{
	static const int signals[] = { SIGCHLD, SIGALRM,  SIGVTALRM, SIGPROF, SIGIO,
		                       SIGURG,  SIGWINCH, SIGUSR1,   SIGUSR2 };
	static const int attaching[] = { PTRACE_TRACEME, PTRACE_ATTACH, PTRACE_SEIZE };

	for (size_t i = 0; i < ARRAY_LEN(signals); i++)
		RULE(filter, SCMP_ACT_NOTIFY, rt_sigaction, 2, INT_IS(0, signals[i]),
		     SCMP_CMP(1, SCMP_CMP_NE, 0));
	for (size_t i = 0; i < ARRAY_LEN(attaching); i++)
		RULE(filter, SCMP_ACT_NOTIFY, ptrace, 1, INT_IS(0, attaching[i]));
}

void recorded_rules(scmp_filter_ctx filter)
{
	command_rules(filter);
	add_all(filter, SCMP_ACT_NOTIFY, "execve execveat");
	restart_rules(filter);
	/* Init could not read the execs of such a process, and ssh-agent insists on the call. */
	RULE(filter, PRETEND, prctl, 2, INT_IS(0, PR_SET_DUMPABLE), SCMP_A1(SCMP_CMP_EQ, 0));
}

#define SHARED_RULES(name) \
	void name##_shared_rules(scmp_filter_ctx filter) \
	{ \
		name##_rules(filter); \
		add_all(filter, SCMP_ACT_NOTIFY, "bind connect"); \
	}

SHARED_RULES(command)
SHARED_RULES(traced)
SHARED_RULES(explained)
SHARED_RULES(recorded)
