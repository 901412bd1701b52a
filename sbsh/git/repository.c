#include "git/repository.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>

#include "base/fd.h"
#include "base/text.h"

int git_file_read(int dir_fd, const char *path, size_t max, struct buf *out)
{
	auto_close int fd = openat(dir_fd, path, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	struct stat st;

	if (fd < 0 || fstat(fd, &st) < 0)
		return -errno;
	if (!S_ISREG(st.st_mode))
		return S_ISLNK(st.st_mode) ? -ELOOP : -EINVAL;
	if ((uint64_t)st.st_size > max)
		return -EFBIG;

	auto_free char *opened = xasprintf("/proc/self/fd/%d", fd);

	return file_read(AT_FDCWD, opened, max, out);
}

char *git_read_pointer(int dir_fd, const char *file, const char *prefix)
{
	auto_buf struct buf text = { 0 };

	if (git_file_read(dir_fd, file, PATH_MAX, &text) < 0)
		return NULL;
	buf_resize(&text, strcspn(buf_str(&text), "\r\n"));

	const char *path = text_after(buf_str(&text), prefix);

	if (!path || !*path)
		return NULL;
	return xasprintf("%.*s%s", path[0] == '/' ? 0 : (int)(path_name(file) - file), file, path);
}

char *git_dir_of(int dir_fd, const char *top)
{
	auto_free char *path = xasprintf("%s/.git", top);
	struct stat st;

	if (fstatat(dir_fd, path, &st, 0) < 0)
		return NULL;
	return S_ISDIR(st.st_mode) ? take_ptr(&path) : git_read_pointer(dir_fd, path, "gitdir: ");
}

bool git_uses_reftable(int git_fd)
{
	auto_buf struct buf head = { 0 };

	return git_file_read(git_fd, "HEAD", PATH_MAX, &head) == 0 &&
	       streq(buf_str(&head), "ref: refs/heads/.invalid\n");
}
