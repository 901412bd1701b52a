#include "container/image/settings_file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/fd.h"
#include "container/hide/glob.h"

#define SETTINGS_BYTES_MAX (4UL * 1024 * 1024)

char *settings_file_read(const char *path, const struct strv *hidden)
{
	auto_buf struct buf text = { 0 };
	struct stat st;

	if (stat(path, &st) < 0 || !S_ISREG(st.st_mode))
		return NULL;

	auto_free char *real = xrealpath(path);

	if (!real || hide_covers(hidden, path) || hide_covers(hidden, real))
		return NULL;

	auto_close int fd = open(real, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	int result = fd < 0 ? -errno : fd_read_all(fd, SETTINGS_BYTES_MAX, &text);

	die_if_short(-result);
	return result < 0 ? NULL : buf_take(&text);
}
