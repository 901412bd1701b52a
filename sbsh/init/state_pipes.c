#include "init/state_pipes.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "init/state_text.h"

#define READ_BYTES (64 * 1024)
/* Enough to empty the largest pipe, and so few that a flood cannot hold the gate up. */
#define READS_AT_ONCE 17

/* Opens the FIFO for writing too, so that it never gives EOF and bash's open() never blocks. */
static int make_fifo(int dir_fd, const char *name)
{
	if (mkfifoat(dir_fd, name, 0600) < 0)
		return -1;
	return openat(dir_fd, name, O_RDWR | O_NONBLOCK | O_CLOEXEC);
}

int state_pipes_open(int dir_fd, struct state_pipes *ret_pipes)
{
	*ret_pipes = (struct state_pipes){ 0 };
	if ((ret_pipes->saved_fd = make_fifo(dir_fd, STATE_SAVED)) < 0 ||
	    (ret_pipes->paused_fd = make_fifo(dir_fd, STATE_PAUSED)) < 0 ||
	    (ret_pipes->resume_fd = make_fifo(dir_fd, STATE_RESUME)) < 0)
		return -errno;
	return 0;
}

/* Returns whether anything had to be dropped. */
static bool drain(int fd, struct buf *out)
{
	char data[READ_BYTES];
	bool has_dropped = false;
	ssize_t got;

	for (int i = 0; i < READS_AT_ONCE && (got = read(fd, data, sizeof(data))) > 0; i++) {
		size_t room = STATE_BYTES_MAX - out->len;

		has_dropped |= (size_t)got > room;
		buf_add(out, data, (size_t)got > room ? room : (size_t)got);
	}
	return has_dropped;
}

/* STATE_PAUSED gets a line for each job, and then the waiter's pid and a NUL. */
bool state_pipes_read(struct state_pipes *pipes)
{
	/* In this order, the state is whole once the pause has been seen. */
	drain(pipes->paused_fd, &pipes->paused);
	pipes->is_too_large |= drain(pipes->saved_fd, &pipes->saved);

	const char *text = buf_str(&pipes->paused);
	const char *newline = strrchr(text, '\n');

	if (pipes->is_paused || strlen(text) == pipes->paused.len)
		return false;
	pipes->is_paused = true;
	pipes->has_jobs = newline != NULL;
	pipes->waiter = (pid_t)strtol(newline ?: text, NULL, 10);
	return true;
}

int state_pipes_resume(struct state_pipes *pipes)
{
	buf_resize(&pipes->saved, 0);
	buf_resize(&pipes->paused, 0);
	pipes->is_paused = pipes->is_too_large = false;
	return write(pipes->resume_fd, "\n", 1) < 0 ? -errno : 0;
}
