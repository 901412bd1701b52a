#include "container/filters/syscalls.h"

const char allowed_syscalls[] =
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

const char privileged_syscalls[] =
	"mount umount2 pivot_root chroot setns fsopen fsconfig fsmount fspick move_mount "
	"open_tree mount_setattr keyctl add_key request_key bpf perf_event_open userfaultfd "
	"pidfd_getfd kcmp open_by_handle_at fanotify_init syslog reboot kexec_load "
	"kexec_file_load init_module finit_module delete_module swapon swapoff acct quotactl "
	"settimeofday clock_settime sethostname setdomainname iopl ioperm vhangup";

const char editor_syscalls[] = "write sendmsg recvmsg poll ppoll brk munmap mremap madvise "
			       "rt_sigprocmask rt_sigreturn restart_syscall exit_group";

const char proxy_syscalls[] =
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
