#include "init/restart.h"

#include <dirent.h>
#include <elf.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>

#include "base/fd.h"
#include "base/text.h"
#include "init/tracee.h"

/* The start of the kernel's struct sigaction, which differs from libc's. */
struct kernel_action {
	void (*handler)(int);
	unsigned long flags;
};

/* Returns whether there was a thread that had no tracer yet. */
static bool seize_threads(pid_t thread)
{
	const long options = PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE |
	                     PTRACE_O_TRACEEXEC | PTRACE_O_TRACEEXIT;
	auto_free char *path = xasprintf("/proc/%d/task", thread);
	DIR *dir = opendir(path);
	bool has_seized = false;

	if (!dir)
		return false;
	for (const struct dirent *entry; (entry = readdir(dir));) {
		pid_t sibling = (pid_t)strtol(entry->d_name, NULL, 10);

		has_seized |= sibling > 0 && ptrace(PTRACE_SEIZE, sibling, 0L, options) == 0;
	}
	closedir(dir);
	return has_seized;
}

void restart_on_sigaction(pid_t thread, uint64_t action_address)
{
	struct kernel_action action;
	struct iovec local = { &action, sizeof(action) };
	struct iovec remote = { (void *)action_address, sizeof(action) };

	if (process_vm_readv(thread, &local, 1, &remote, 1, 0) != sizeof(action) ||
	    action.handler == SIG_DFL || action.handler == SIG_IGN || (action.flags & SA_RESTART))
		return;
	/* A second pass finds the threads that were born during the first. */
	if (seize_threads(thread))
		seize_threads(thread);
}

bool restart_interrupt(pid_t thread)
{
	return ptrace(PTRACE_INTERRUPT, thread, 0L, 0L) == 0;
}

void restart_on_stop(pid_t thread, int wait_status, bool is_released)
{
	int event = wait_status >> 16;
	long signal = event ? 0 : WSTOPSIG(wait_status);

	if (signal)
		restart_broken_call(thread);
	/* An exec resets the handlers, and a thread that has exited could not stop for a release.
	 */
	if (is_released || event == PTRACE_EVENT_EXEC || event == PTRACE_EVENT_EXIT)
		ptrace(PTRACE_DETACH, thread, 0L, signal);
	else if (event == PTRACE_EVENT_STOP && WSTOPSIG(wait_status) != SIGTRAP)
		ptrace(PTRACE_LISTEN, thread, 0L, 0L);
	else
		ptrace(PTRACE_CONT, thread, 0L, signal);
}

static bool is_nonblocking(pid_t thread, int fd)
{
	auto_free char *path = xasprintf("/proc/%d/fdinfo/%d", thread, fd);
	auto_buf struct buf info = { 0 };

	if (file_read(AT_FDCWD, path, SMALLEST_PAGE, &info) < 0)
		return false;

	const char *flags = strstr(buf_str(&info), "flags:");

	return flags && (strtol(flags + strlen("flags:"), NULL, 8) & O_NONBLOCK);
}

/* A connect() that blocks may fail with EINTR anywhere, and timeouts by alarm() rely on that. */
static bool never_fails_by_signal(pid_t thread, uint64_t call, uint64_t first_argument)
{
	return call == SYS_execve || call == SYS_execveat || call == SYS_rt_sigaction ||
	       call == SYS_ptrace || call == SYS_bind ||
	       (call == SYS_connect && is_nonblocking(thread, (int)first_argument));
}

#if defined(__x86_64__)
static bool set_restart(pid_t thread, struct user_regs_struct *registers)
{
	if ((long)registers->rax != -ERESTARTSYS ||
	    !never_fails_by_signal(thread, registers->orig_rax, registers->rdi))
		return false;
	registers->rax = (uint64_t)-ERESTARTNOINTR;
	return true;
}
#elif defined(__aarch64__)
/*
 * The kernel has wound the thread back to its `svc`, and gives EINTR unless a tracer moves it from
 * there. Libc's instruction before that loads the call's number, and is harmless to repeat.
 */
static bool set_restart(pid_t thread, struct user_regs_struct *registers)
{
	uint64_t call = registers->regs[8];
	uint64_t mov_then_svc = 0xd4000001d2800008 | call << 5;

	registers->pc -= sizeof(uint32_t);
	return (uint64_t)ptrace(PTRACE_PEEKTEXT, thread, registers->pc, 0L) == mov_then_svc &&
	       never_fails_by_signal(thread, call, registers->regs[0]);
}
#endif

void restart_broken_call(pid_t thread)
{
	struct user_regs_struct registers;
	struct iovec space = { &registers, sizeof(registers) };

	if (ptrace(PTRACE_GETREGSET, thread, NT_PRSTATUS, &space) == 0 &&
	    space.iov_len == sizeof(registers) && set_restart(thread, &registers))
		ptrace(PTRACE_SETREGSET, thread, NT_PRSTATUS, &space);
}
