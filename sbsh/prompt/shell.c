#include "prompt/shell.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/contract.h"
#include "base/fd.h"

#define ANSWER_BYTES_MAX (256L * 1024)

int shell_open(const struct client *client, bool interactive, struct shell *ret_shell,
               struct error *err)
{
	*ret_shell = (struct shell){ .client = client,
		                     .shell_state = shell_state_new(interactive),
		                     .kept = channel_of(-1),
		                     .shell_state_fd = memfd_create("sbsh-state", MFD_CLOEXEC),
		                     .null_fd = open("/dev/null", O_RDWR | O_CLOEXEC) };
	if (ret_shell->shell_state_fd < 0 || ret_shell->null_fd < 0)
		return error_set(err, errno, "cannot make a place for the shell's state");
	return 0;
}

void shell_close(struct shell *shell)
{
	shell_state_free(&shell->shell_state);
	channel_close(&shell->kept);
	fd_close(&shell->shell_state_fd);
	fd_close(&shell->null_fd);
}

int shell_call(struct shell *shell, const char *line, const struct shell_state *shell_state,
               struct fd_list streams)
{
	int result = shell_state_write(shell->shell_state_fd, shell_state);
	sigset_t blocked;

	if (result < 0) {
		say("cannot hand on the shell's state: %s%s", strerror(-result),
		    result == -EFBIG ? "; raise ulimit -f" : "");
		return STATUS_FAILED;
	}
	streams.fds[streams.len++] = shell->shell_state_fd;
	sigemptyset(&shell->passed_on);
	sigprocmask(SIG_SETMASK, NULL, &blocked);
	result = client_call(shell->client, &(struct call){ .line = line,
	                                                    .fds = streams,
	                                                    .passed_on = &shell->passed_on,
	                                                    .kept = &shell->kept });
	sigprocmask(SIG_SETMASK, &blocked, NULL);
	return result;
}

static bool is_the_end(const struct shell_state *shell_state, const char *line)
{
	/* As opposed to a refusal or a timeout, after which a script goes on. */
	bool is_fatal = shell_state->status == STATUS_SYNTAX ||
	                shell_state->status == STATUS_FAILED ||
	                shell_state->status > STATUS_SIGNAL_BASE;

	if (shell_state->fate != FATE_UNKNOWN)
		return shell_state->fate == FATE_EXITED ||
		       (shell_state->fate == FATE_BROKEN && !shell_state->interactive);
	if (is_fatal ? !shell_state->interactive
	             : shell_state->status && (shell_state->state.flags & SHELL_STATE_ERREXIT))
		return true;
	return shell_state_is_exit(line);
}

/* A signal that is meant for the shell must end it even if it reached the command too late. */
static void heed_signals(struct shell *shell)
{
	static const struct {
		int number;
		const char *trapped;
		bool ends_prompt;
	} fatal[] = {
		{ SIGHUP, "' SIGHUP\n", true },
		{ SIGTERM, "' SIGTERM\n", true },
		{ SIGINT, "' SIGINT\n", false },
	};
	struct shell_state *shell_state = &shell->shell_state;

	for (size_t i = 0; i < ARRAY_LEN(fatal) && !shell->has_ended; i++) {
		shell->has_ended = sigismember(&shell->passed_on, fatal[i].number) == 1 &&
		                   (fatal[i].ends_prompt || !shell_state->interactive) &&
		                   !strstr(shell_state->state.traps, fatal[i].trapped);
		if (shell->has_ended)
			shell_state->status = STATUS_SIGNAL_BASE + (uint32_t)fatal[i].number;
	}
}

/* A kept container has ended, and bash did not get to save its state. */
static bool survives_loss(const struct shell_state *shell_state)
{
	if (shell_state->status != STATUS_TIMEOUT)
		return false;
	if (shell_state->state.flags & SHELL_STATE_OPEN_FILES)
		say("the script ends, since the files that it opened by exec are closed");
	else
		say("the script's jobs have ended too");
	return !(shell_state->state.flags & (SHELL_STATE_OPEN_FILES | SHELL_STATE_ERREXIT));
}

/* Between two commands, its time may have run out, or a job may have ended bash. */
static void check_kept(struct shell *shell)
{
	struct shell_state *shell_state = &shell->shell_state;

	if (poll(&(struct pollfd){ shell->kept.fd, POLLIN, 0 }, 1, 0) <= 0)
		return;
	shell_state->status = (uint32_t)client_release(&shell->kept);
	shell->has_ended = !survives_loss(shell_state);
	if (shell_state->status != STATUS_TIMEOUT)
		shell_state->state.flags &= ~(uint32_t)SHELL_STATE_EXIT_TRAP;
}

void shell_run(struct shell *shell, const struct piece *piece, struct buf *typed)
{
	struct shell_state *shell_state = &shell->shell_state;
	struct fd_list streams = OWN_STREAMS;

	shell->has_ended = false;
	check_kept(shell);
	if (shell->has_ended)
		return;
	if (!shell_state->interactive)
		streams.fds[STDIN_FILENO] = shell->null_fd;
	shell_state->is_script = !shell_state->interactive;
	shell_state->is_last = piece->is_last;
	shell_state->first_line = shell_state->interactive ? 1 : piece->line;
	shell_state->fate = FATE_UNKNOWN;
	shell_state->typed = buf_bytes(typed);

	bool was_kept = shell->kept.fd >= 0;
	int status = shell_call(shell, piece->text, shell_state, streams);

	if (shell_state_read(shell->shell_state_fd, shell_state)) {
		buf_resize(typed, 0);
		buf_add(typed, shell_state->typed.data, shell_state->typed.len);
	}
	shell_state->typed = (struct bytes){ 0 };
	shell_state->status = (uint32_t)status;
	if (shell_state->fate == FATE_UNKNOWN)
		shell_state->state.pipe_status = "";
	if (was_kept && shell->kept.fd < 0 && shell_state->fate == FATE_UNKNOWN)
		shell->has_ended = !survives_loss(shell_state);
	else
		shell->has_ended = is_the_end(shell_state, piece->text);
	heed_signals(shell);
}

void shell_ask(struct shell *shell, const char *line, struct buf *out)
{
	auto_close int fd = memfd_create("sbsh-answer", MFD_CLOEXEC | MFD_ALLOW_SEALING);
	struct shell_state shell_state = shell->shell_state;

	if (ftruncate(fd, ANSWER_BYTES_MAX) < 0 || fcntl(fd, F_ADD_SEALS, F_SEAL_GROW) < 0)
		return;
	shell_state.interactive = shell_state.is_last = false;
	shell_state.state.redirections = "";
	shell_call(shell, line, &shell_state,
	           (struct fd_list){ { shell->null_fd, fd, shell->null_fd }, STREAM_COUNT });
	if (ftruncate(fd, lseek(fd, 0, SEEK_CUR)) == 0 && lseek(fd, 0, SEEK_SET) == 0)
		(void)fd_read_all(fd, ANSWER_BYTES_MAX, out);
}

void shell_end(struct shell *shell)
{
	auto_buf struct buf typed = { 0 };
	char line[] = "exit";

	if (shell->shell_state.state.flags & SHELL_STATE_EXIT_TRAP)
		shell_run(shell, &(struct piece){ line, 1, true }, &typed);
	/* After a failure, bash may hold an EXIT trap that no command was allowed to run. */
	if (shell->shell_state.state.flags & SHELL_STATE_EXIT_TRAP)
		return;
	check_kept(shell);
	if (shell->kept.fd >= 0 && client_release(&shell->kept) == STATUS_FAILED)
		shell->shell_state.status = STATUS_FAILED;
}
