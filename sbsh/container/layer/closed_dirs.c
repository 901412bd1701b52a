#include "container/layer/closed_dirs.h"

#include <dirent.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/fd.h"
#include "base/text.h"

static bool is_closed(int upper_fd, int host_fd, const char *name)
{
	const int flags = O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
	auto_close int host_dir = openat(host_fd, name, flags);
	auto_close int upper_dir = host_dir < 0 ? -1 : openat(upper_fd, name, flags);

	return upper_dir >= 0 && closed_dirs_exist(upper_dir, host_dir);
}

/* The walk is no deeper than the host's tree, whatever the agent has made. */
bool closed_dirs_exist(int upper_fd, int host_fd)
{
	if (faccessat(host_fd, ".", X_OK, 0) < 0)
		return true;

	int fd = openat(upper_fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	bool found = false;

	if (fd < 0)
		return true;

	DIR *entries = fdopendir(fd);

	if (!entries)
		out_of_memory();
	for (const struct dirent *entry; !found && (entry = readdir(entries));)
		found = entry->d_type == DT_DIR && !streq(entry->d_name, ".") &&
		        !streq(entry->d_name, "..") && is_closed(upper_fd, host_fd, entry->d_name);
	closedir(entries);
	return found;
}
