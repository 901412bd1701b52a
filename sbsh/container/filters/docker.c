/* The filters of sbsh-docker and sbsh-mounter. Neither can connect a socket or start a program. */
#include <linux/netlink.h>
#include <sched.h>
#include <sys/socket.h>

#include "container/filters/rules.h"

static const char common_syscalls[] =
	/* Descriptors */
	"read pread64 write writev pwrite64 lseek close dup dup2 dup3 fcntl poll ppoll sendto "
	"sendmsg "
	"recvfrom recvmsg setsockopt "
	/* Searching for what to hide, and making the layers that hide it */
	"open openat openat2 access faccessat faccessat2 stat lstat fstat newfstatat statx statfs "
	"fstatfs getdents64 getcwd chdir fchdir readlink readlinkat mkdir mkdirat mknod mknodat "
	"symlink symlinkat unlink unlinkat rmdir chmod fchmod fchmodat utimensat umask "
	/* Memory, threads and signals */
	"brk mmap munmap mremap mprotect madvise futex sched_yield set_robust_list rseq "
	"rt_sigaction "
	"rt_sigprocmask rt_sigreturn sigaltstack restart_syscall exit exit_group "
	/* Facts. setfsuid is called to read the id. */
	"getpid gettid getuid geteuid getgid getegid getgroups setfsuid getrandom clock_gettime "
	"gettimeofday time uname sysinfo sched_getaffinity";

void docker_rules(scmp_filter_ctx filter)
{
	add_all(filter, SCMP_ACT_ALLOW, common_syscalls);
	RULE(filter, SCMP_ACT_ALLOW, clone, 1, BITS_ARE(0, CLONE_THREAD, CLONE_THREAD));
	RULE(filter, SCMP_ACT_ALLOW, prlimit64, 1, SCMP_CMP(2, SCMP_CMP_EQ, 0));
}

void mounter_rules(scmp_filter_ctx filter)
{
	docker_rules(filter);
	add_all(filter, SCMP_ACT_ALLOW,
	        "mount fsopen fsconfig fsmount open_tree move_mount mount_setattr chroot lchown "
	        "rename renameat renameat2 fchownat setgroups setresuid setresgid bind listen");
	RULE(filter, SCMP_ACT_ALLOW, unshare, 1, INT_IS(0, CLONE_NEWUSER | CLONE_NEWNS));
	RULE(filter, SCMP_ACT_ALLOW, socket, 1, INT_IS(0, AF_UNIX));
	RULE(filter, SCMP_ACT_ALLOW, socket, 1, INT_IS(0, AF_INET));
	RULE(filter, SCMP_ACT_ALLOW, socket, 2, INT_IS(0, AF_NETLINK), INT_IS(2, NETLINK_ROUTE));
}
