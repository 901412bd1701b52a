/* Descriptors and whole files. Each function that can fail returns 0 or a negative errno. */
#pragma once

#include <sys/types.h>

#include "base/buf.h"

/* Closes *fd if it is open and sets it to -1. Leaves errno alone. */
void fd_close(int *fd);

/* Closes the variable at the end of its scope, unless take_fd() has handed it on. */
#define auto_close __attribute__((cleanup(fd_close)))

static inline int take_fd(int *fd)
{
	int taken = *fd;

	*fd = -1;
	return taken;
}

/* Waits as long as it takes, even on a non-blocking descriptor. */
int fd_write_all(int fd, const void *data, size_t len);
/* Writes in one call, so that a killed writer leaves all of a small record or none. */
int fd_write_at(int fd, const void *data, size_t len, off_t offset);
/* flock(), unbroken by signals. */
int fd_lock(int fd, int operation);
/* Appends what is left to read; -EFBIG as soon as that exceeds max. */
int fd_read_all(int fd, size_t max, struct buf *out);
/* Appends a whole file, and leaves alone the offset, which other processes may share. */
int fd_read_shared(int fd, struct buf *out);

int file_read(int dir_fd, const char *path, size_t max, struct buf *out);
/* Writes to a file that exists, such as a control file of the kernel. */
int file_write(int dir_fd, const char *path, const char *text);
/* Writes a file that does not exist yet. */
int file_create(int dir_fd, const char *path, mode_t mode, const char *text);
/* Makes a directory and those that lead to it, where they are missing. */
int dir_create(int dir_fd, const char *path, mode_t mode);

/* Opens /dev/null on each of 0, 1 and 2 that is closed, so that no later file lands there. */
int fd_fill_standard(void);
/* Replaces 0, 1 and 2, which must be open, with /dev/null. */
int fd_silence_standard(void);
/* Closes everything above 2 but the listed descriptors. Negative entries are ignored. */
int fd_close_others(const int *keep, size_t count);
