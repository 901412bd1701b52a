#include "base/terminal.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

#define READ_BYTES 4096
#define LINES_BYTES_MAX (64UL * 1024)

/* In canonical mode, a read of nothing stands for the character end_of_file. */
static bool take(int fd, size_t max, char end_of_file, struct buf *typed)
{
	struct pollfd input = { .fd = fd, .events = POLLIN };

	while (typed->len < max && poll(&input, 1, 0) > 0) {
		size_t room = max - typed->len < READ_BYTES ? max - typed->len : READ_BYTES;
		ssize_t got = read(fd, buf_reserve(typed, room), room);

		if (got > 0)
			buf_resize(typed, typed->len + (size_t)got);
		else if (got == 0 && !(input.revents & (POLLHUP | POLLERR)))
			buf_add_char(typed, end_of_file);
		else
			return got < 0 && (errno == EAGAIN || errno == EINTR);
	}
	return true;
}

bool terminal_take(int fd, size_t max, struct buf *typed)
{
	struct termios modes;

	return tcgetattr(fd, &modes) == 0 && take(fd, max, (char)modes.c_cc[VEOF], typed);
}

int terminal_go_raw(int fd, const struct termios *raw, struct buf *typed)
{
	struct termios modes;

	if (tcgetattr(fd, &modes) < 0)
		return -errno;
	if (modes.c_lflag & ICANON) {
		char end_of_file = (char)modes.c_cc[VEOF];

		/* From now on an EOF character is stored as an ordinary byte. */
		modes.c_cc[VEOF] = _POSIX_VDISABLE;
		tcsetattr(fd, TCSANOW, &modes);
		take(fd, typed->len + LINES_BYTES_MAX, end_of_file, typed);
	}
	return tcsetattr(fd, TCSANOW, raw) < 0 ? -errno : 0;
}
