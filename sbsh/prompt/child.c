#include "prompt/child.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/contract.h"
#include "base/fd.h"
#include "base/helper.h"
#include "base/signals.h"

/* Pasting what was cut can double a full line, and a character takes up to four bytes. */
#define ANSWER_BYTES_MAX (16 * LINE_BYTES_MAX)

/* With no other variable, only the system's descriptions of terminals are read. */
static _Noreturn void be_editor(int program_fd, int channel_fd, char *term_variable)
{
	/* Either may already have the number that the editor expects. */
	int program = fcntl(program_fd, F_DUPFD_CLOEXEC, EDITOR_CHANNEL_FD + 1);
	int channel = fcntl(channel_fd, F_DUPFD_CLOEXEC, EDITOR_CHANNEL_FD + 1);
	int null = open("/dev/null", O_WRONLY | O_CLOEXEC);

	if (setsid() >= 0 && prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 &&
	    dup2(STDERR_FILENO, STDOUT_FILENO) >= 0 && dup2(null, STDERR_FILENO) >= 0 &&
	    dup2(channel, EDITOR_CHANNEL_FD) >= 0 &&
	    close_range(EDITOR_CHANNEL_FD + 1, ~0U, CLOSE_RANGE_CLOEXEC) == 0 && chdir("/") == 0)
		fexecve(program, (char *[]){ "sbsh-editor", NULL },
		        (char *[]){ term_variable, NULL });
	_exit(STATUS_FAILED);
}

static int spawn(const char *term, struct child *child, struct error *err)
{
	auto_close int program_fd = helper_open("sbsh-editor", err);
	auto_free char *variable = xasprintf("TERM=%s", term);
	auto_channel struct channel inner = channel_of(-1);

	TRY(program_fd);

	pid_t pid = channel_pair(&child->channel, &inner) < 0 ? -1 : fork();

	if (pid == 0)
		be_editor(program_fd, inner.fd, variable);
	/* agent-sandbox reaps any child between commands, after which a pid could be another's. */
	if (pid < 0 || (child->pidfd = (int)syscall(SYS_pidfd_open, pid, 0)) < 0)
		return error_set(err, errno, "cannot start sbsh-editor");
	child->channel.bytes_max = ANSWER_BYTES_MAX;
	return 0;
}

int child_start(const char *term, struct child *ret_child, struct error *err)
{
	struct bytes none;

	*ret_child =
		(struct child){ .channel.fd = -1,
		                .pidfd = -1,
		                .ending_fd = signals_open((const int[]){ SIGHUP, SIGTERM, 0 }) };

	int result = spawn(term, ret_child, err);

	if (result == 0 && child_hear(ret_child, &none) != EDITOR_READY)
		return error_msg(err, "sbsh-editor does not start; it needs libedit and seccomp");
	return result;
}

int child_hear(struct child *child, struct bytes *ret_body)
{
	struct pollfd fds[] = { { child->channel.fd, POLLIN, 0 }, { child->ending_fd, POLLIN, 0 } };
	int type;

	while ((type = editor_message_wait(&child->channel, 0, ret_body)) == -ETIMEDOUT)
		if (poll(fds, ARRAY_LEN(fds), -1) > 0 && fds[1].revents)
			return -EINTR;
	return type;
}

int child_stop(struct child *child)
{
	siginfo_t end = { 0 };

	if (child->pidfd >= 0 &&
	    syscall(SYS_pidfd_send_signal, child->pidfd, SIGKILL, NULL, 0) == 0)
		(void)TEMP_FAILURE_RETRY(waitid(P_PIDFD, (id_t)child->pidfd, &end, WEXITED));
	channel_close(&child->channel);
	fd_close(&child->pidfd);
	fd_close(&child->ending_fd);
	return end.si_code == CLD_KILLED && end.si_status != SIGKILL ? end.si_status : 0;
}
