#include "base/dir.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/error.h"
#include "base/text.h"

#define OPEN_TRIES 1000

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
