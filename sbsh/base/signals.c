#include "base/signals.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/fd.h"

int signals_open(const int *signals)
{
	sigset_t set;

	sigemptyset(&set);
	for (; *signals; signals++)
		sigaddset(&set, *signals);
	sigprocmask(SIG_BLOCK, &set, NULL);

	int fd = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);

	return fd < 0 ? -errno : fd;
}

int signals_next(int fd)
{
	struct signalfd_siginfo info;

	return read(fd, &info, sizeof(info)) == sizeof(info) ? (int)info.ssi_signo : 0;
}

void signals_reset(void)
{
	static const struct sigaction by_default; /* All zeros, whatever the layout. */
	sigset_t none;

	/* glibc refuses to touch two signals that its own posix_spawn() leaves ignored. */
	for (int number = 1; number < NSIG; number++)
		syscall(SYS_rt_sigaction, number, &by_default, NULL, NSIG / CHAR_BIT);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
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
