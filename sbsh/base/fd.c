#include "base/fd.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define READ_BYTES 4096

void fd_close(int *fd)
{
	int saved = errno;

	if (*fd >= 0)
		close(*fd);
	*fd = -1;
	errno = saved;
}

int fd_write_all(int fd, const void *data, size_t len)
{
	const char *next = data;

	while (len > 0) {
		ssize_t done = write(fd, next, len);

		if (done >= 0) {
			next += done;
			len -= (size_t)done;
		} else if (errno == EAGAIN) {
			(void)poll(&(struct pollfd){ .fd = fd, .events = POLLOUT }, 1, -1);
		} else if (errno != EINTR) {
			return -errno;
		}
	}
	return 0;
}

int fd_read_all(int fd, size_t max, struct buf *out)
{
	for (size_t total = 0; total <= max;) {
		size_t want = total > READ_BYTES ? total : READ_BYTES;
		ssize_t got = read(fd, buf_reserve(out, want), want);

		if (got == 0)
			return 0;
		if (got < 0 && errno != EINTR)
			return -errno;
		if (got > 0) {
			buf_resize(out, out->len + (size_t)got);
			total += (size_t)got;
		}
	}
	return -EFBIG;
}

int fd_read_shared(int fd, struct buf *out)
{
	struct stat st;

	if (fstat(fd, &st) < 0)
		return -errno;

	ssize_t got = pread(fd, buf_reserve(out, (size_t)st.st_size), (size_t)st.st_size, 0);

	if (got != st.st_size)
		return got < 0 ? -errno : -EIO;
	buf_resize(out, out->len + (size_t)got);
	return 0;
}

int file_read(int dir_fd, const char *path, size_t max, struct buf *out)
{
	auto_close int fd = openat(dir_fd, path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);

	return fd < 0 ? -errno : fd_read_all(fd, max, out);
}

int file_write(int dir_fd, const char *path, const char *text)
{
	auto_close int fd = openat(dir_fd, path, O_WRONLY | O_CLOEXEC);

	return fd < 0 ? -errno : fd_write_all(fd, text, strlen(text));
}

int file_create(int dir_fd, const char *path, mode_t mode, const char *text)
{
	auto_close int fd = openat(dir_fd, path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);

	return fd < 0 ? -errno : fd_write_all(fd, text, strlen(text));
}

int dir_create(int dir_fd, const char *path, mode_t mode)
{
	if (mkdirat(dir_fd, path, mode) == 0 || errno == EEXIST)
		return 0;

	const char *slash = strrchr(path, '/');

	if (errno != ENOENT || !slash || slash == path)
		return -errno;

	auto_free char *parent = xstrndup(path, (size_t)(slash - path));
	int result = dir_create(dir_fd, parent, mode);

	if (result < 0)
		return result;
	return mkdirat(dir_fd, path, mode) == 0 || errno == EEXIST ? 0 : -errno;
}

int fd_fill_standard(void)
{
	for (int fd = 0; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) < 0)
			return -errno;
	return 0;
}

int fd_close_others(const int *keep, size_t count)
{
	for (int from = STDERR_FILENO + 1;;) {
		int kept = INT_MAX;

		for (size_t i = 0; i < count; i++)
			if (keep[i] >= from && keep[i] < kept)
				kept = keep[i];
		if (kept > from && close_range((unsigned)from, (unsigned)kept - 1, 0) < 0)
			return -errno;
		if (kept == INT_MAX)
			return 0;
		from = kept + 1;
	}
}

int fd_write_at(int fd, const void *data, size_t len, off_t offset)
{
	ssize_t done = pwrite(fd, data, len, offset);

	if (done < 0)
		return -errno;
	return (size_t)done == len ? 0 : -ENOSPC;
}

int fd_lock(int fd, int operation)
{
	return TEMP_FAILURE_RETRY(flock(fd, operation)) < 0 ? -errno : 0;
}

int fd_silence_standard(void)
{
	auto_close int null = open("/dev/null", O_RDWR | O_CLOEXEC);

	for (int fd = 0; fd <= STDERR_FILENO; fd++)
		if (null < 0 || dup2(null, fd) < 0)
			return -errno;
	return 0;
}
