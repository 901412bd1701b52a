/* The filter of sbsh-loopback, which can open no file and make no socket. */
#include "container/filters/rules.h"

static const char loopback_syscalls[] =
	/* The sockets that it is given */
	"bind listen accept4 connect shutdown getsockname setsockopt sendto sendmsg recvfrom "
	"recvmsg fstat newfstatat statx close poll ppoll "
	/* The process */
	"brk mmap munmap mremap mprotect madvise getrlimit setrlimit prlimit64 getrandom "
	"clock_gettime futex rt_sigprocmask rt_sigreturn restart_syscall write exit exit_group";

void loopback_rules(scmp_filter_ctx filter)
{
	add_all(filter, SCMP_ACT_ALLOW, loopback_syscalls);
}
