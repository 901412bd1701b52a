/* The filter of sbsh-session and of the git that it runs. They mount, and have no network. */
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "container/filters/rules.h"

static const char session_syscalls[] =
	/* Descriptors */
	"read readv pread64 write writev pwrite64 lseek close close_range dup dup2 dup3 fcntl "
	"flock "
	"pipe pipe2 sendfile copy_file_range fallocate fadvise64 ftruncate fsync fdatasync "
	"sync_file_range memfd_create "
	/* Files */
	"open openat openat2 creat access faccessat faccessat2 stat lstat fstat newfstatat statx "
	"statfs fstatfs getdents64 getcwd chdir fchdir readlink readlinkat mkdir mkdirat rmdir "
	"mknod "
	"mknodat link linkat symlink symlinkat unlink unlinkat rename renameat renameat2 chmod "
	"fchmod fchmodat chown fchown lchown fchownat umask utime utimes utimensat "
	"getxattr lgetxattr fgetxattr "
	/* Mounts, within its own user namespace, and a sandbox for git */
	"mount umount2 pivot_root fsopen fsconfig fsmount fspick move_mount open_tree "
	"mount_setattr "
	"chroot unshare setns capget capset seccomp "
	/* Waiting */
	"poll ppoll select pselect6 signalfd4 inotify_init1 inotify_add_watch inotify_rm_watch "
	"futex "
	"nanosleep clock_nanosleep pause alarm setitimer restart_syscall sched_yield "
	/* Memory */
	"brk mmap munmap mremap mprotect madvise "
	/* Processes and signals */
	"clone fork vfork execve execveat exit exit_group wait4 waitid pidfd_open "
	"pidfd_send_signal "
	"kill tgkill setsid set_tid_address set_robust_list rseq prctl arch_prctl getrlimit "
	"setrlimit prlimit64 setpriority rt_sigaction rt_sigprocmask rt_sigreturn sigaltstack "
	/* Unix sockets */
	"bind listen accept4 connect shutdown getsockname getsockopt setsockopt sendto sendmsg "
	"recvfrom "
	"recvmsg "
	/* Facts */
	"getpid getppid gettid getpgid getpgrp getuid geteuid getgid getegid getresuid getresgid "
	"getgroups getrandom clock_gettime clock_getres gettimeofday time uname sysinfo "
	"sched_getaffinity";

void session_rules(scmp_filter_ctx filter)
{
	add_all(filter, SCMP_ACT_ALLOW, session_syscalls);
	RULE(filter, SCMP_ACT_ALLOW, socket, 1, INT_IS(0, AF_UNIX));
	RULE(filter, SCMP_ACT_ALLOW, socketpair, 1, INT_IS(0, AF_UNIX));
	RULE(filter, SCMP_ACT_ALLOW, ioctl, 1, INT_IS(1, FIONREAD));
}
