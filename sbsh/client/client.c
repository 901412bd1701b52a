#include "client/client.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/contract.h"
#include "base/fd.h"
#include "base/signals.h"

/* No signal tells a job that `fg` follows `bg`. */
#define FOREGROUND_CHECK_MS 100
#define USUAL_COLUMNS 80
#define USUAL_ROWS 24

static bool was_interrupted;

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

int client_open_ending_signals(void)
{
	static const int ending[] = { SIGHUP, SIGINT, SIGTERM };
	int wanted[ARRAY_LEN(ending) + 1] = { 0 };
	size_t count = 0;

	for (size_t i = 0; i < ARRAY_LEN(ending); i++)
		if (is_heeded(ending[i]))
			wanted[count++] = ending[i];
	return signals_open(wanted);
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

/* A terminal that has not been told its size is taken to have the usual one. */
static void note_terminal(struct request *request, int output)
{
	struct winsize size;

	if (ioctl(output, TIOCGWINSZ, &size) < 0)
		return;
	request->columns = size.ws_col ?: USUAL_COLUMNS;
	request->rows = size.ws_row ?: USUAL_ROWS;
}

static int send_request(struct channel *supervisor, enum message_type type, struct request *request,
                        struct fd_list fds)
{
	const char *session = getenv("SBSH_SESSION");
	auto_close int null =
		is_in_background(fds.fds[0]) ? open("/dev/null", O_RDONLY | O_CLOEXEC) : -1;
	auto_buf struct buf out = { 0 };

	if (null >= 0)
		fds.fds[0] = null;
	note_terminal(request, fds.fds[STDOUT_FILENO]);
	request->version = WIRE_VERSION;
	request->session = session ? session : "";
	for (char **variable = environ; *variable; variable++)
		strv_add(&request->env, *variable);
	request_pack(request, &out);
	strv_free(&request->env);
	if (out.len > REQUEST_BYTES_MAX)
		return -E2BIG;

	int result = channel_send(supervisor, type, &out, &fds);

	return result == -EPIPE ? 0 : result; /* It may have left an answer. */
}

static void raise_blocked(int number)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, number);
	(void)raise(number);
	sigprocmask(SIG_UNBLOCK, &set, NULL);
	sigprocmask(SIG_BLOCK, &set, NULL);
}

void client_die_if_interrupted(int status)
{
	if (was_interrupted && status == STATUS_SIGNAL_BASE + SIGINT)
		raise_blocked(SIGINT);
}

/* Stops this process as Ctrl-Z would have, but first has the runner leave the keys alone. */
static void suspend(struct channel *supervisor)
{
	channel_offer(supervisor, MESSAGE_SIGNAL, SIGTSTP);
	raise_blocked(SIGTSTP);
}

/* Returns whether this process has been suspended. */
static bool pass_signals_on(struct channel *supervisor, int signal_fd, sigset_t *passed_on)
{
	for (int number; (number = signals_next(signal_fd));) {
		if (number == SIGTSTP)
			return suspend(supervisor), true;
		channel_offer(supervisor, MESSAGE_SIGNAL, (uint32_t)number);
		was_interrupted |= number == SIGINT;
		if (passed_on)
			sigaddset(passed_on, number);
	}
	return false;
}

static int await_answer(struct channel *supervisor, int signal_fd, const struct call *call,
                        struct message *ret_message)
{
	struct pollfd fds[] = { { supervisor->fd, POLLIN, 0 }, { signal_fd, POLLIN, 0 } };
	bool is_away = false;
	int result;

	while ((result = channel_next(supervisor, ret_message)) == 0) {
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
	return result < 0 ? result : 0;
}

static int went_away(int errnum, struct error *err)
{
	return error_msg(
		err, "the command's supervisor went away (%s); the command may not have finished",
		strerror(errnum));
}

static int exchange(const struct client *client, const struct call *call, enum message_type type,
                    struct channel *supervisor, struct message *ret_message, struct error *err)
{
	struct request request = { .line = call->line,
		                   .args = call->args,
		                   .origin = client->origin,
		                   .remote = client->remote,
		                   .key = client->key ?: "" };
	auto_close int signal_fd = open_signals(call->fds.fds[0]);
	/* Signals stay pending for the supervisor that runs the command. */
	bool is_deaf = type == MESSAGE_ADMIT;
	int result =
		signal_fd < 0 ? signal_fd : send_request(supervisor, type, &request, call->fds);

	if (result == -E2BIG)
		return error_msg(err, "the command, its arguments and the environment exceed the "
		                      "limit of 2 MiB");
	if (result >= 0)
		result = await_answer(supervisor, is_deaf ? -1 : signal_fd, call, ret_message);
	return result < 0 ? went_away(-result, err) : 0;
}

/* supervisor is left as the connection that has answered. */
static int ask(const struct client *client, const struct call *call, struct channel *supervisor,
               struct message *ret_message, struct error *err)
{
	TRY(client_check_line(call->line, err));

	int fd = client->connect(client->context, err);

	if (fd < 0)
		return fd;
	*supervisor = channel_of(fd);
	if (call->kept && call->kept->fd >= 0) {
		TRY(exchange(client, call, MESSAGE_ADMIT, supervisor, ret_message, err));
		if (ret_message->type != MESSAGE_ADMITTED)
			return 0;
		channel_forward(call->kept, ret_message);
		channel_close(supervisor);
		*supervisor = *call->kept;
		*call->kept = channel_of(-1);
	}
	return exchange(client, call, MESSAGE_REQUEST, supervisor, ret_message, err);
}

/* Shows the answer, or else the failure, and returns the status. */
static int report(int result, const struct message *message, struct error *err, int error_fd)
{
	struct answer answer = { STATUS_FAILED, "", "" };

	if (result == 0 &&
	    ((message->type != MESSAGE_ANSWER && message->type != MESSAGE_RETURNED) ||
	     !answer_unpack(message, &answer)))
		result = went_away(EPROTO, err);

	auto_free char *text = result < 0 ? said(err->text) : xstrdup(answer.message);

	(void)signals_write_all(error_fd, text, strlen(text));
	return result < 0 ? STATUS_FAILED : (int)answer.status;
}

int client_call(const struct client *client, const struct call *call)
{
	const int *fds = call->fds.fds;
	struct termios modes;
	bool has_terminal = !is_in_background(fds[0]) && tcgetattr(fds[0], &modes) == 0;
	auto_channel struct channel supervisor = channel_of(-1);
	struct message message = { 0 };
	struct answer answer;
	struct error err;
	int result = ask(client, call, &supervisor, &message, &err);
	bool has_failed =
		result < 0 || !answer_unpack(&message, &answer) || answer.status == STATUS_FAILED;

	/* A runner that was killed has left the terminal raw. */
	if (has_terminal && has_failed && isatty(fds[STDOUT_FILENO]))
		tcsetattr(fds[0], TCSANOW, &modes);

	int status = report(result, &message, &err, fds[STDERR_FILENO]);

	if (result == 0 && message.type == MESSAGE_RETURNED && call->kept) {
		*call->kept = supervisor;
		supervisor = channel_of(-1);
	}
	return status;
}

int client_release(struct channel *kept)
{
	struct message message = { 0 };
	struct error err;

	channel_send(kept, MESSAGE_SCRIPT_END, NULL, NULL);

	int result = channel_wait(kept, NO_DEADLINE, &message);
	int status =
		report(result < 0 ? went_away(-result, &err) : 0, &message, &err, STDERR_FILENO);

	channel_close(kept);
	return status;
}
