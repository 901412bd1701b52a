#include "init/streams.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fd.h"

struct ends {
	int inner;
	int outer;
};

static struct ends copy_of(struct ends ends)
{
	return (struct ends){ fcntl(ends.inner, F_DUPFD_CLOEXEC, 0),
		              fcntl(ends.outer, F_DUPFD_CLOEXEC, 0) };
}

static struct ends open_pipe(bool is_input)
{
	int fds[2] = { -1, -1 };

	if (pipe2(fds, O_CLOEXEC) < 0)
		return (struct ends){ -1, -1 };
	/* Input that the command wrote back through /dev/stdin would count as unread. */
	if (is_input)
		(void)fchmod(fds[0], 0400);
	return (struct ends){ fds[!is_input], fds[is_input] };
}

static struct ends open_null(void)
{
	return (struct ends){ open("/dev/null", O_RDWR | O_CLOEXEC),
		              open("/dev/null", O_RDWR | O_CLOEXEC) };
}

static struct ends open_terminal(void)
{
	int master = open("/dev/ptmx", O_RDWR | O_NOCTTY | O_CLOEXEC);

	if (master < 0 || unlockpt(master) < 0)
		return (struct ends){ -1, master };
	return (struct ends){ ioctl(master, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC), master };
}

int streams_open(const uint32_t kinds[STREAM_COUNT], struct streams *ret_streams, struct error *err)
{
	struct ends terminal = { -1, -1 };
	struct ends ends = { -1, -1 };

	for (int i = 0; i < STREAM_COUNT; i++) {
		if (kinds[i] == STREAM_AS_STDOUT)
			ends = copy_of(ends);
		else if (kinds[i] == STREAM_TERMINAL && terminal.inner >= 0)
			ends = copy_of(terminal);
		else if (kinds[i] == STREAM_TERMINAL)
			ends = terminal = open_terminal();
		else
			ends = kinds[i] == STREAM_NULL ? open_null() : open_pipe(i == STDIN_FILENO);
		if (ends.inner < 0 || ends.outer < 0)
			return error_set(err, errno, "cannot make the command's streams");
		ret_streams->inner[i] = ends.inner;
		ret_streams->outer.fds[i] = ends.outer;
	}
	ret_streams->terminal = terminal.inner;
	ret_streams->outer.len = STREAM_COUNT;
	return 0;
}

void streams_close(struct streams *streams)
{
	for (int i = 0; i < STREAM_COUNT; i++)
		fd_close(&streams->inner[i]);
	fd_list_close(&streams->outer);
}
