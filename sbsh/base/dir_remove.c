/* Removing a tree. It is apart from dir.c, since root's program walks no tree. */
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/dir.h"
#include "base/error.h"
#include "base/fd.h"

#define DIRECTORY (O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)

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
