/* The filter of sbsh-logger, which opens no file and starts no process. */
#include <sys/mman.h>
#include <sys/socket.h>

#include "container/filters/rules.h"

static const char logger_syscalls[] =
	/* The files that it is given, and their names */
	"pread64 write pwrite64 ftruncate flock fstat newfstatat fstatfs readlink readlinkat close "
	/* Its clients, and syslog */
	"accept4 recvmsg sendmsg getsockopt shutdown connect sendto poll ppoll "
	/* Memory and facts */
	"brk munmap mremap madvise getpid getrandom uname sysinfo clock_gettime gettimeofday time "
	"rt_sigprocmask rt_sigreturn restart_syscall exit_group";

void logger_rules(scmp_filter_ctx filter)
{
	add_all(filter, SCMP_ACT_ALLOW, logger_syscalls);
	RULE(filter, SCMP_ACT_ALLOW, mmap, 1, BITS_ARE(2, PROT_EXEC, 0));
	RULE(filter, SCMP_ACT_ALLOW, socket, 1, INT_IS(0, AF_UNIX));
}
