#include "fuzz.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/dir.h"
#include "base/fd.h"
#include "base/text.h"

#define PIECE_BYTES_MAX 23

static char dir[] = "/dev/shm/sbsh-fuzz-XXXXXX";
static int dir_fd = -1;

void fuzz_fail(const char *file, int line, const char *property)
{
	fprintf(stderr, "%s:%d: this does not hold: %s\n", file, line, property);
	abort();
}

static struct bytes take(struct bytes *rest, size_t len, size_t used)
{
	struct bytes taken = { rest->data, len };

	*rest = (struct bytes){ rest->data + used, rest->len - used };
	return taken;
}

struct bytes fuzz_take_until(struct bytes *rest, char separator)
{
	const char *end = memchr(rest->data, separator, rest->len);
	size_t len = end ? (size_t)(end - rest->data) : rest->len;

	return take(rest, len, len + (end != NULL));
}

struct bytes fuzz_take_piece(struct bytes *rest)
{
	size_t len = rest->len ? 1 + (unsigned char)rest->data[0] % PIECE_BYTES_MAX : 0;

	len = len < rest->len ? len : rest->len;
	return take(rest, len, len);
}

int fuzz_file(struct bytes content)
{
	int fd = memfd_create("fuzz", MFD_CLOEXEC);

	require(fd >= 0 && fd_write_at(fd, content.data, content.len, 0) == 0);
	return fd;
}

static void remove_dir(void)
{
	(void)dir_remove(AT_FDCWD, dir);
}

const char *fuzz_dir(void)
{
	if (dir_fd < 0) {
		require(mkdtemp(dir) && atexit(remove_dir) == 0);
		dir_fd = open(dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	}
	return dir;
}

int fuzz_dir_fd(void)
{
	fuzz_dir();
	return dir_fd;
}

void fuzz_put(const char *path, struct bytes content)
{
	auto_free char *parent = xstrndup(path, (size_t)(path_name(path) - path));

	require(!*parent || dir_create(fuzz_dir_fd(), parent, 0700) == 0);

	auto_close int fd =
		openat(fuzz_dir_fd(), path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);

	require(fd_write_all(fd, content.data, content.len) == 0);
}

void fuzz_filter(void (*function)(void), struct bytes input, struct buf *output)
{
	auto_close int in = fuzz_file(input);
	auto_close int out = fuzz_file((struct bytes){ "", 0 });
	auto_close int own_out = dup(STDOUT_FILENO);
	sigset_t mask;

	sigprocmask(SIG_SETMASK, NULL, &mask);
	require(dup2(in, STDIN_FILENO) >= 0 && dup2(out, STDOUT_FILENO) >= 0);
	function();
	sigprocmask(SIG_SETMASK, &mask, NULL);
	require(dup2(own_out, STDOUT_FILENO) >= 0);
	require(lseek(out, 0, SEEK_SET) == 0 && fd_read_all(out, SIZE_MAX / 2, output) == 0);
}
