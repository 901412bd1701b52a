#include "runner/relay.h"

#include <fcntl.h>
#include <linux/major.h>
#include <poll.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/terminal.h"
#include "wire/job_output.h"

#define NULL_MINOR 3
#define UNSAID_BYTES_MAX (256UL * 1024)
#define LAST_WORDS_MS 500

/* Two pipes would lose the order of what `2>&1` has joined. */
static bool is_same_file(const struct stat *one, const struct stat *other)
{
	return !S_ISCHR(one->st_mode) && one->st_dev == other->st_dev &&
	       one->st_ino == other->st_ino;
}

void relay_plan(struct relay *relay, struct fd_list caller)
{
	struct stat st[STREAM_COUNT] = { 0 };

	*relay = (struct relay){ .caller = caller,
		                 .terminal = -1,
		                 .master = -1,
		                 .input_log = { .lock = PTHREAD_MUTEX_INITIALIZER,
		                                .outer_terminal = -1 },
		                 .input = { .lock = PTHREAD_MUTEX_INITIALIZER, .stop_fd = -1 },
		                 .done_fd = -1 };
	for (int i = 0; i < STREAM_COUNT; i++) {
		fstat(caller.fds[i], &st[i]);
		relay->kinds[i] = isatty(caller.fds[i]) ? STREAM_TERMINAL : STREAM_PIPE;
	}
	/* Programs such as rg read a pipe on standard input, and search the directory otherwise. */
	if (S_ISCHR(st[0].st_mode) && st[0].st_rdev == makedev(MEM_MAJOR, NULL_MINOR))
		relay->kinds[STDIN_FILENO] = STREAM_NULL;
	if (is_same_file(&st[STDOUT_FILENO], &st[STDERR_FILENO]))
		relay->kinds[STDERR_FILENO] = STREAM_AS_STDOUT;
}

/* The stream by which the container's terminal is shown, or -1 if there is none. */
static int terminal_stream(const struct relay *relay)
{
	static const int preferred[] = { STDOUT_FILENO, STDERR_FILENO, STDIN_FILENO };

	for (size_t i = 0; i < ARRAY_LEN(preferred); i++)
		if (relay->kinds[preferred[i]] == STREAM_TERMINAL)
			return preferred[i];
	return -1;
}

bool relay_has_terminal(const struct relay *relay)
{
	return terminal_stream(relay) >= 0;
}

static int go_raw(struct relay *relay, const struct termios *raw)
{
	return relay->has_keyboard ? terminal_go_raw(relay->terminal, raw, &relay->keyboard.waiting)
	                           : tcsetattr(relay->terminal, TCSANOW, raw);
}

/*
 * One of the two terminals does the echoing and editing. It is the container's if both input and
 * output are the terminal. In a pipeline it is the caller's, which other programs are using too.
 */
static int join_terminals(struct relay *relay)
{
	bool takes_over = relay->kinds[STDIN_FILENO] == STREAM_TERMINAL &&
	                  relay->kinds[STDOUT_FILENO] == STREAM_TERMINAL;

	if (tcgetattr(relay->terminal, &relay->saved_modes) < 0)
		return -errno;

	struct termios inner = relay->saved_modes;
	struct termios raw = relay->saved_modes;

	if (!takes_over) {
		/* EXTPROC stops the echo and leaves ECHO set, for a password prompt to clear. */
		inner.c_lflag &= ~(tcflag_t)(ECHONL | ISIG);
		inner.c_lflag |= EXTPROC;
		inner.c_oflag &= ~(tcflag_t)OPOST;
		relay->input_log.outer_terminal = relay->caller.fds[STDIN_FILENO];
	}
	cfmakeraw(&raw);
	relay_tick(relay);
	if (tcsetattr(relay->master, TCSANOW, &inner) < 0 ||
	    (takes_over && go_raw(relay, &raw) < 0))
		return -errno;
	relay->is_raw = takes_over;
	return 0;
}

static int start_input(struct relay *relay, int end, struct capture *capture)
{
	uint32_t kind = relay->kinds[STDIN_FILENO];

	if (kind == STREAM_NULL)
		return 0;

	int result = input_log_open(&relay->input_log, end, kind == STREAM_TERMINAL, capture);

	if (result < 0)
		return result;
	if (relay->has_keyboard) {
		relay->keyboard.from = relay->caller.fds[STDIN_FILENO];
		relay->keyboard.master = end;
		relay->keyboard.log = &relay->input_log;
		return keyboard_start(&relay->keyboard);
	}
	relay->input.from = relay->caller.fds[STDIN_FILENO];
	relay->input.to = end;
	relay->input.log = &relay->input_log;
	relay->input.end_of_file = kind == STREAM_TERMINAL ? relay->saved_modes.c_cc[VEOF] : -1;
	if (relay->may_detach && (relay->input.stop_fd = eventfd(0, EFD_CLOEXEC)) < 0)
		return -errno;
	return input_pump_start(&relay->input);
}

static int start_output(struct relay *relay, int stream, int end, struct capture *capture)
{
	struct output_pump *pump = &relay->outputs[stream];

	*pump = (struct output_pump){ .from = end,
		                      .to = relay->caller.fds[stream],
		                      .stream = stream == STDIN_FILENO ? STDERR_FILENO : stream,
		                      .capture = capture,
		                      .screen = relay->kinds[stream] == STREAM_TERMINAL
		                                        ? &relay->screen
		                                        : NULL,
		                      .is_tracked = relay->may_be_kept || relay->may_detach,
		                      .done_fd = relay->done_fd };

	int result = end < 0 ? -errno : output_pump_start(pump);

	relay->outputs_open += result == 0;
	return result;
}

static int start_terminal(struct relay *relay, int stream, int end, struct capture *capture)
{
	relay->terminal = relay->caller.fds[stream];
	relay->master = end;

	int result = join_terminals(relay);

	return result < 0 ? result
	                  : start_output(relay, stream, fcntl(end, F_DUPFD_CLOEXEC, 0), capture);
}

int relay_start(struct relay *relay, struct fd_list ends, struct capture *capture,
                struct error *err)
{
	int shown = terminal_stream(relay);
	int result = (relay->done_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) < 0 ? -errno : 0;

	relay->capture = capture;
	if (result == 0 && shown >= 0)
		result = start_terminal(relay, shown, ends.fds[shown], capture);
	for (int i = STDOUT_FILENO; i < STREAM_COUNT && result == 0; i++) {
		if (relay->kinds[i] == STREAM_PIPE)
			result = start_output(relay, i, ends.fds[i], capture);
		else if (i != shown)
			close(ends.fds[i]);
	}
	if (result == 0)
		result = start_input(relay, ends.fds[STDIN_FILENO], capture);
	return result < 0 ? error_set(err, -result, "cannot relay the command's streams") : 0;
}

int relay_error_stream(const struct relay *relay)
{
	uint32_t kind = relay->kinds[STDERR_FILENO];

	if (kind == STREAM_TERMINAL)
		return terminal_stream(relay);
	return kind == STREAM_AS_STDOUT ? STDOUT_FILENO : STDERR_FILENO;
}

void relay_mark(struct relay *relay)
{
	for (int i = 0; i < STREAM_COUNT; i++)
		output_pump_mark(&relay->outputs[i]);
}

bool relay_has_caught_up(const struct relay *relay)
{
	for (int i = 0; i < STREAM_COUNT; i++)
		if (!output_pump_has_caught_up(&relay->outputs[i]))
			return false;
	return true;
}

void relay_collect(struct relay *relay)
{
	eventfd_t ended = 0;

	if (eventfd_read(relay->done_fd, &ended) == 0)
		relay->outputs_open -= ended;
}

/* Returns how much was written. */
static size_t say_now(const struct relay *relay, const char *text, size_t len, int patience_ms)
{
	struct pollfd out = { .fd = relay->caller.fds[STDERR_FILENO], .events = POLLOUT };
	ssize_t sent = poll(&out, 1, patience_ms) == 1 ? write(out.fd, text, len) : 0;

	return sent < 0 ? 0 : (size_t)sent;
}

bool relay_say(struct relay *relay, const char *lines)
{
	if (relay->is_detached)
		return capture_keep_for_job(relay->capture, (struct bytes){ lines, strlen(lines) }),
		       true;
	if (relay->kinds[STDERR_FILENO] != STREAM_TERMINAL)
		return say_now(relay, lines, strlen(lines), 0) > 0;
	if (relay->unsaid.len > UNSAID_BYTES_MAX)
		return false;
	buf_add_str(&relay->unsaid, lines);
	return true;
}

static void say_unsaid(struct relay *relay, bool is_raw, int patience_ms)
{
	while (relay->unsaid.len > 0) {
		size_t len = strcspn(relay->unsaid.data, "\n");
		auto_free char *line =
			xasprintf("%.*s%s", (int)len, relay->unsaid.data, is_raw ? "\r\n" : "\n");

		if (say_now(relay, line, strlen(line), patience_ms) == 0)
			return;
		buf_drop_front(&relay->unsaid, MIN(len + 1, relay->unsaid.len));
	}
}

/* Output that has not been read yet may take the screen. In a pipeline, so may another program. */
static bool is_screen_free(const struct relay *relay)
{
	int unread = 0;

	return ioctl(relay->master, FIONREAD, &unread) == 0 && unread == 0 &&
	       !screen_is_taken(&relay->screen, relay->master) &&
	       (relay->is_raw || !screen_is_taken(&relay->screen, relay->terminal));
}

void relay_tick(struct relay *relay)
{
	struct winsize size;

	if (relay->master >= 0 && ioctl(relay->terminal, TIOCGWINSZ, &size) == 0)
		ioctl(relay->master, TIOCSWINSZ, &size);
	if (relay->unsaid.len > 0 && is_screen_free(relay))
		say_unsaid(relay, relay->is_raw, 0);
	input_log_update(&relay->input_log);
}

int relay_finish(struct relay *relay, struct error *err)
{
	if (relay->is_detached)
		return 0;
	input_pump_finish(&relay->input);
	input_log_update(&relay->input_log); /* Before the unread keys are taken out. */
	keyboard_finish(&relay->keyboard);
	if (relay->is_raw)
		tcsetattr(relay->terminal, TCSANOW, &relay->saved_modes);
	say_unsaid(relay, false, LAST_WORDS_MS);
	buf_free(&relay->unsaid);
	for (int i = STDOUT_FILENO; i < STREAM_COUNT; i++)
		if (relay->outputs[i].write_error)
			return error_set(err, relay->outputs[i].write_error,
			                 "cannot write to standard %s",
			                 i == STDOUT_FILENO ? "output" : "error");
	return 0;
}

/* The pumps may be using these descriptors, so each is replaced by one that has nothing to give. */
static int release_caller(const struct relay *relay)
{
	auto_fd_list struct fd_list ends = { { -1, -1 }, 2 };

	if (pipe2(ends.fds, O_CLOEXEC) < 0)
		return -errno;
	for (size_t i = 0; i < relay->caller.len; i++)
		if (dup3(ends.fds[0], relay->caller.fds[i], O_CLOEXEC) < 0)
			return -errno;
	return 0;
}

int relay_detach(struct relay *relay, struct error *err)
{
	int output_fd = job_output_open();

	if (output_fd < 0)
		return error_set(err, -output_fd, "cannot keep the output of the line's jobs");
	relay->capture->job_output_fd = output_fd;
	for (int i = 0; i < STREAM_COUNT; i++)
		relay->outputs[i].is_detached = true;

	int result = relay_finish(relay, err);

	relay->is_detached = true;
	input_pump_detach(&relay->input);
	TRY(result);
	result = release_caller(relay);
	return result < 0 ? error_set(err, -result, "cannot let go of the caller's streams") : 0;
}
