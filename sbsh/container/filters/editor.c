/* The filter of sbsh-editor. */
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "container/filters/rules.h"

/* glibc's headers hide these, which it uses from 2.42 on: TCGETS2 and TCSETSW2. */
#define GET_MODES_2 0x802c542a
#define SET_MODES_2 0x402c542c

static const char editor_syscalls[] = "write sendmsg recvmsg poll ppoll brk munmap mremap madvise "
				      "rt_sigprocmask rt_sigreturn restart_syscall exit_group";

/* It can write to the terminal and ask about it, but neither read it nor change its modes. */
void editor_rules(scmp_filter_ctx filter)
{
	add_all(filter, SCMP_ACT_ALLOW, editor_syscalls);
	RULE(filter, SCMP_ACT_ALLOW, mmap, 2, BITS_ARE(2, PROT_EXEC, 0),
	     BITS_ARE(3, MAP_ANONYMOUS, MAP_ANONYMOUS));
	RULE(filter, SCMP_ACT_ALLOW, ioctl, 1, INT_IS(1, TIOCGWINSZ));
	RULE(filter, SCMP_ACT_ALLOW, ioctl, 1, INT_IS(1, TCGETS));
	RULE(filter, SCMP_ACT_ALLOW, ioctl, 1, INT_IS(1, GET_MODES_2));
	RULE(filter, PRETEND, ioctl, 1, INT_IS(1, TCSETSW));
	RULE(filter, PRETEND, ioctl, 1, INT_IS(1, SET_MODES_2));
}
