#include "base/dir.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/error.h"
#include "base/fd.h"
#include "base/text.h"

#define OPEN_TRIES 1000
#define DIRECTORY (O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)

int dir_open(int dir_fd, const char *path, int flags, uint64_t resolve)
{
	struct open_how how = { .flags = (unsigned)flags | O_CLOEXEC, .resolve = resolve };
	int result = -EAGAIN;

	/* A rename or a mount anywhere on the host makes the kernel give up on "..". */
	for (int i = 0; i < OPEN_TRIES && result == -EAGAIN; i++) {
		long fd = syscall(SYS_openat2, dir_fd, path, &how, sizeof(how));

		result = fd < 0 ? -errno : (int)fd;
	}
	return result;
}

int dir_list(int dir_fd, const char *path, struct strv *names)
{
	struct dirent **entries;
	int count = scandirat(dir_fd, path, &entries, NULL, NULL);

	if (count < 0)
		return -errno;
	for (int i = 0; i < count; i++) {
		if (!streq(entries[i]->d_name, ".") && !streq(entries[i]->d_name, ".."))
			strv_add(names, entries[i]->d_name);
		free(entries[i]);
	}
	free(entries);
	return 0;
}

/* -ENOTEMPTY for a directory that must be emptied first. */
static int remove_entry(int dir_fd, const char *name)
{
	if (unlinkat(dir_fd, name, 0) == 0 || errno == ENOENT ||
	    (errno == EISDIR && unlinkat(dir_fd, name, AT_REMOVEDIR) == 0))
		return 0;
	return errno == EEXIST ? -ENOTEMPTY : -errno;
}

/* Empties the directory, or stops at the first subdirectory that is not empty and names it. */
static int remove_entries(int fd, char **ret_full)
{
	auto_strv struct strv names = { 0 };
	int result = dir_list(fd, ".", &names);

	for (size_t i = 0; i < names.len && result == 0; i++)
		if ((result = remove_entry(fd, names.items[i])) == -ENOTEMPTY)
			*ret_full = xstrdup(names.items[i]);
	return result == -ENOTEMPTY ? 0 : result;
}

/* Climbs back through "..", so that one descriptor does for any depth. */
static int empty(int dir_fd, const char *name)
{
	auto_close int fd = openat(dir_fd, name, DIRECTORY);

	for (size_t depth = 0; fd >= 0;) {
		auto_free char *full = NULL;
		int result = remove_entries(fd, &full);

		if (result < 0 || (!full && depth == 0))
			return result;
		depth = full ? depth + 1 : depth - 1;

		int next = openat(fd, full ?: "..", DIRECTORY);

		fd_close(&fd);
		fd = next;
	}
	return -errno;
}

int dir_remove(int dir_fd, const char *name)
{
	int result = remove_entry(dir_fd, name);

	if (result != -ENOTEMPTY)
		return result;
	TRY(empty(dir_fd, name));
	return remove_entry(dir_fd, name);
}
