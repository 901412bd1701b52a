/* Writing to the person or agent at the other end. */
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdarg.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/error.h"
#include "base/fd.h"
#include "base/signals.h"
#include "base/text.h"

char *said(const char *text)
{
	struct buf line = { 0 };

	buf_add_str(&line, "sbsh: ");
	text_add_visible(&line, text, strlen(text));
	buf_add_char(&line, '\n');
	return buf_take(&line);
}

void say(const char *format, ...)
{
	auto_buf struct buf text = { 0 };
	va_list args;

	va_start(args, format);
	buf_vprintf(&text, format, args);
	va_end(args);

	auto_free char *line = said(buf_str(&text));

	(void)fd_write_all(STDERR_FILENO, line, strlen(line));
}

static bool await_room(int fd)
{
	struct pollfd fds[] = { { fd, POLLOUT, 0 }, { -1, POLLIN, 0 } };
	sigset_t ending;

	if (poll(fds, 1, 0) > 0)
		return true;
	sigemptyset(&ending);
	sigaddset(&ending, SIGHUP);
	sigaddset(&ending, SIGINT);
	sigaddset(&ending, SIGQUIT);
	sigaddset(&ending, SIGTERM);
	fds[1].fd = signalfd(-1, &ending, SFD_CLOEXEC);
	TEMP_FAILURE_RETRY(poll(fds, 2, -1));
	fd_close(&fds[1].fd);
	return fds[0].revents || !fds[1].revents;
}

int signals_write_all(int fd, const char *data, size_t len)
{
	int result = 0;

	/* A pipe that has any room takes PIPE_BUF bytes without waiting. */
	for (size_t at = 0; at < len && result == 0; at += PIPE_BUF) {
		size_t part = len - at < PIPE_BUF ? len - at : PIPE_BUF;

		result = await_room(fd) ? fd_write_all(fd, data + at, part) : -EINTR;
	}
	return result;
}
