#include "runner/input_log.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/fd.h"

#define FIRST_PAUSE_NS 50000L
#define LONGEST_PAUSE_NS 10000000L

int terminal_open_inner(int master)
{
	return ioctl(master, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
}

bool terminal_has_unread(int master)
{
	auto_close int inner = terminal_open_inner(master);

	/* This poll() also waits for the kernel to work through what was written to the master. */
	return poll(&(struct pollfd){ .fd = inner, .events = POLLIN }, 1, 0) > 0;
}

int input_log_open(struct input_log *log, int fd, bool is_terminal, struct capture *capture)
{
	log->capture = capture;
	log->fd = fd;
	log->is_terminal = is_terminal;
	return fcntl(fd, F_SETFL, O_NONBLOCK) < 0 ? -errno : 0;
}

static bool echoes(int terminal)
{
	struct termios modes;

	return tcgetattr(terminal, &modes) == 0 && (modes.c_lflag & ECHO);
}

static size_t count_readable(int fd)
{
	int count = 0;

	return ioctl(fd, FIONREAD, &count) == 0 ? (size_t)count : 0;
}

static bool ends_line(const struct termios *modes, char key)
{
	return key == '\n' || key == '\r' || (cc_t)key == modes->c_cc[VEOF];
}

/* FIONREAD leaves out a line that is still being typed. */
static size_t count_unread_keys(const struct input_log *log)
{
	auto_close int inner = terminal_open_inner(log->fd);
	const struct buf *keys = &log->pending;
	struct termios modes;
	size_t partial = 0;

	/* This waits for the kernel to work through what was written to the master. */
	poll(&(struct pollfd){ .fd = inner, .events = POLLIN }, 1, 0);
	if (tcgetattr(inner, &modes) == 0 && (modes.c_lflag & (ICANON | EXTPROC)) == ICANON)
		while (partial < keys->len &&
		       !ends_line(&modes, keys->data[keys->len - partial - 1]))
			partial++;
	return count_readable(inner) + partial;
}

/* Returns how many of the first len bytes are left. */
static size_t remove_secret_keys(struct input_log *log, size_t len)
{
	size_t kept = 0;

	for (size_t i = 0; i < len; i++)
		if (!log->is_secret.data[i])
			log->pending.data[kept++] = log->pending.data[i];
	buf_drop_front(&log->is_secret, len);
	return kept;
}

static void update_locked(struct input_log *log)
{
	if (log->pending.len == 0)
		return;

	size_t unread = log->is_terminal ? count_unread_keys(log) : count_readable(log->fd);
	size_t len = log->pending.len - MIN(unread, log->pending.len);
	size_t shown = log->is_terminal ? remove_secret_keys(log, len) : len;

	log->is_full = !capture_add(log->capture, STDIN_FILENO, log->pending.data, shown);
	buf_drop_front(&log->pending, len);
}

/* Echo is tested first: the command may answer these keys by switching it on or off. */
static ssize_t write_keys(struct input_log *log, const char *data, size_t len)
{
	bool echoed = echoes(log->fd) && (log->outer_terminal < 0 || echoes(log->outer_terminal));
	ssize_t sent = write(log->fd, data, len);

	if (sent <= 0)
		return sent;
	buf_add(&log->pending, data, (size_t)sent);
	memset(buf_reserve(&log->is_secret, (size_t)sent), !echoed, (size_t)sent);
	buf_resize(&log->is_secret, log->pending.len);
	return sent;
}

/* Past the limit, bytes are counted as they are written, which spares a long stream the copying. */
static ssize_t write_pipe(struct input_log *log, const char *data, size_t len)
{
	update_locked(log);

	ssize_t sent = write(log->fd, data, len);

	if (sent > 0 && log->is_full) {
		capture_skip(log->capture, log->pending.len + (size_t)sent);
		buf_free(&log->pending);
	} else if (sent > 0) {
		buf_add(&log->pending, data, (size_t)sent);
	}
	return sent;
}

ssize_t input_log_write(struct input_log *log, const char *data, size_t len)
{
	pthread_mutex_lock(&log->lock);

	ssize_t sent = log->is_terminal ? write_keys(log, data, len) : write_pipe(log, data, len);

	pthread_mutex_unlock(&log->lock);
	return sent;
}

void input_log_update(struct input_log *log)
{
	pthread_mutex_lock(&log->lock);
	update_locked(log);
	pthread_mutex_unlock(&log->lock);
}

/*
 * Only a pipe that has shrunk to one page tells its writer when it is empty; a fuller one is looked
 * at now and then. The command loses nothing by the wait: it meets the end after the last byte.
 */
static void await_empty_pipe(int fd)
{
	struct pollfd gone = { .fd = fd };
	struct timespec pause = { .tv_nsec = FIRST_PAUSE_NS };

	while (!gone.revents && count_readable(fd) > 0) {
		gone.events = fcntl(fd, F_SETPIPE_SZ, PIPE_BUF) < 0 ? 0 : POLLOUT;
		ppoll(&gone, 1, gone.events ? NULL : &pause, NULL);
		pause.tv_nsec = MIN(pause.tv_nsec * 2, LONGEST_PAUSE_NS);
	}
}

void input_log_close_pipe(struct input_log *log)
{
	pthread_mutex_lock(&log->lock);

	bool has_pending = log->pending.len > 0;

	pthread_mutex_unlock(&log->lock);
	if (has_pending)
		await_empty_pipe(log->fd);
	pthread_mutex_lock(&log->lock);
	update_locked(log);
	buf_free(&log->pending);
	fd_close(&log->fd);
	pthread_mutex_unlock(&log->lock);
}
