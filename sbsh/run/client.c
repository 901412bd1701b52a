#include "run/client.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <termios.h>
#include <unistd.h>

#include "base/contract.h"
#include "base/fd.h"
#include "base/signals.h"

/* No signal tells a job that `fg` follows `bg`. */
#define FOREGROUND_CHECK_MS 100

int client_check_line(const char *line, struct error *err)
{
	if (strlen(line) <= LINE_BYTES_MAX)
		return 0;
	return error_msg(err,
	                 "the command is %zu bytes long, and the limit is 128 KiB; send long text "
	                 "on standard input",
	                 strlen(line));
}

/* A signal that the caller ignores, as under nohup, would not reach bash either. */
static bool is_heeded(int number)
{
	struct sigaction action;

	return sigaction(number, NULL, &action) == 0 && action.sa_handler != SIG_IGN;
}

static int open_signals(int input)
{
	int wanted[NSIG] = { 0 };
	size_t count = 0;

	for (const int *number = forwarded_signals; *number; number++)
		if (is_heeded(*number))
			wanted[count++] = *number;
	if (tcgetpgrp(input) == getpgrp() && is_heeded(SIGTSTP))
		wanted[count] = SIGTSTP;
	return signals_open(wanted);
}

/* The runner is outside this session, so nothing would stop it from taking another job's keys. */
static bool is_in_background(int input)
{
	pid_t foreground = tcgetpgrp(input);

	return foreground > 0 && foreground != getpgrp();
}

static int send_request(struct channel *supervisor, struct request *request, struct fd_list fds)
{
	const char *session = getenv("SBSH_SESSION");
	auto_close int null =
		is_in_background(fds.fds[0]) ? open("/dev/null", O_RDONLY | O_CLOEXEC) : -1;
	auto_buf struct buf out = { 0 };

	if (null >= 0)
		fds.fds[0] = null;
	request->version = WIRE_VERSION;
	request->session = session ? session : "";
	for (char **variable = environ; *variable; variable++)
		strv_add(&request->env, *variable);
	request_pack(request, &out);
	strv_free(&request->env);
	if (out.len > REQUEST_BYTES_MAX)
		return -E2BIG;

	int result = channel_send(supervisor, MESSAGE_REQUEST, &out, &fds);

	return result == -EPIPE ? 0 : result; /* It may have left an answer. */
}

/* Stops this process as Ctrl-Z would have, but first has the runner leave the keys alone. */
static void suspend(struct channel *supervisor)
{
	sigset_t stop;

	channel_offer(supervisor, MESSAGE_SIGNAL, SIGTSTP);
	sigemptyset(&stop);
	sigaddset(&stop, SIGTSTP);
	(void)raise(SIGTSTP);
	sigprocmask(SIG_UNBLOCK, &stop, NULL);
	sigprocmask(SIG_BLOCK, &stop, NULL);
}

/* Returns whether this process has been suspended. */
static bool pass_signals_on(struct channel *supervisor, int signal_fd, sigset_t *passed_on)
{
	for (int number; (number = signals_next(signal_fd));) {
		if (number == SIGTSTP)
			return suspend(supervisor), true;
		channel_offer(supervisor, MESSAGE_SIGNAL, (uint32_t)number);
		if (passed_on)
			sigaddset(passed_on, number);
	}
	return false;
}

static int await_answer(struct channel *supervisor, int signal_fd, const struct call *call,
                        struct answer *ret_answer)
{
	struct pollfd fds[] = { { supervisor->fd, POLLIN, 0 }, { signal_fd, POLLIN, 0 } };
	bool is_away = false;
	struct message message;
	int result;

	while ((result = channel_next(supervisor, &message)) == 0) {
		poll(fds, ARRAY_LEN(fds), is_away ? FOREGROUND_CHECK_MS : -1);
		is_away |=
			fds[1].revents && pass_signals_on(supervisor, signal_fd, call->passed_on);
		if (is_away && !is_in_background(call->fds.fds[0])) {
			channel_offer(supervisor, MESSAGE_SIGNAL, SIGCONT);
			is_away = false;
		}
		if (fds[0].revents && (result = channel_fill(supervisor)) < 0)
			return result;
	}
	if (result > 0 && (message.type != MESSAGE_ANSWER || !answer_unpack(&message, ret_answer)))
		return -EPROTO;
	return result < 0 ? result : 0;
}

static int exchange(const struct client *client, const struct call *call,
                    struct channel *supervisor, struct answer *ret_answer, struct error *err)
{
	struct request request = { .line = call->line,
		                   .args = call->args,
		                   .origin = client->origin,
		                   .remote = client->remote };
	int result = client_check_line(call->line, err);

	if (result < 0 || (result = client->connect(client->context, err)) < 0)
		return result;
	*supervisor = channel_of(result);

	auto_close int signal_fd = open_signals(call->fds.fds[0]);

	result = signal_fd < 0 ? signal_fd : send_request(supervisor, &request, call->fds);
	if (result == -E2BIG)
		return error_msg(err, "the command, its arguments and the environment exceed the "
		                      "limit of 2 MiB");
	if (result < 0 || (result = await_answer(supervisor, call->is_deaf ? -1 : signal_fd, call,
	                                         ret_answer)) < 0)
		return error_msg(err,
		                 "the command's supervisor went away (%s); the command may not "
		                 "have finished",
		                 strerror(-result));
	return 0;
}

int client_call(const struct client *client, const struct call *call)
{
	const int *fds = call->fds.fds;
	struct termios modes;
	bool has_terminal = !is_in_background(fds[0]) && tcgetattr(fds[0], &modes) == 0;
	auto_channel struct channel supervisor = channel_of(-1);
	struct answer answer = { STATUS_FAILED, "", "" };
	auto_free char *failure = NULL;
	struct error err;

	if (exchange(client, call, &supervisor, &answer, &err) < 0) {
		failure = said(err.text);
		answer = (struct answer){ STATUS_FAILED, "", failure };
	}
	/* A runner that was killed has left the terminal raw. */
	if (has_terminal && answer.status == STATUS_FAILED && isatty(fds[STDOUT_FILENO]))
		tcsetattr(fds[0], TCSANOW, &modes);
	(void)signals_write_all(fds[STDERR_FILENO], answer.message, strlen(answer.message));
	return (int)answer.status;
}
