#include "session/session_usage.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/alloc.h"

#define UNIT_BYTES 4096
/* A process's range starts at its id times this. */
#define UNITS_MAX ((off_t)1 << 40)

int session_usage_open(int dir_fd, uid_t uid)
{
	auto_free char *name = xasprintf("tally.%u", uid);
	int fd = openat(dir_fd, name, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);

	return fd < 0 ? -errno : fd;
}

void session_usage_set_own(int fd, uint64_t bytes)
{
	off_t start = getpid() * UNITS_MAX;
	off_t units = (off_t)(bytes / UNIT_BYTES);

	if (fd < 0)
		return;
	if (units > 0)
		fcntl(fd, F_OFD_SETLK,
		      &(struct flock){ .l_type = F_WRLCK, .l_start = start, .l_len = units });
	fcntl(fd, F_OFD_SETLK, &(struct flock){ .l_type = F_UNLCK, .l_start = start + units });
}

/* The kernel names any one lock in the way, not the first. */
static uint64_t count_locked(int fd, off_t start, off_t end)
{
	struct flock lock = { .l_type = F_WRLCK, .l_start = start, .l_len = end - start };

	if (start >= end || fcntl(fd, F_OFD_GETLK, &lock) < 0 || lock.l_type == F_UNLCK)
		return 0;
	return (uint64_t)lock.l_len + count_locked(fd, start, lock.l_start) +
	       count_locked(fd, lock.l_start + UNITS_MAX, end);
}

uint64_t session_usage_of_others(int fd)
{
	return fd < 0 ? 0 : count_locked(fd, 0, INT64_MAX) * UNIT_BYTES;
}
