#include "base/filesystem.h"

#include <sys/mount.h>

#include "base/error.h"
#include "base/fd.h"

static int configure(int context, const struct fs_option *options, unsigned command)
{
	for (const struct fs_option *option = options; option && option->key; option++)
		if (fsconfig(context, option->value ? FSCONFIG_SET_STRING : FSCONFIG_SET_FLAG,
		             option->key, option->value, 0) < 0)
			return -errno;
	return fsconfig(context, command, NULL, NULL, 0) < 0 ? -errno : 0;
}

int filesystem_mount(const char *type, const struct fs_option *options, unsigned attributes)
{
	auto_close int context = fsopen(type, FSOPEN_CLOEXEC);

	if (context < 0 || fsconfig(context, FSCONFIG_SET_STRING, "source", type, 0) < 0)
		return -errno;
	TRY(configure(context, options, FSCONFIG_CMD_CREATE));

	int fd = fsmount(context, FSMOUNT_CLOEXEC, attributes);

	return fd < 0 ? -errno : fd;
}

int filesystem_reconfigure(int dir_fd, const char *path, const struct fs_option *options)
{
	auto_close int context = fspick(dir_fd, path, FSPICK_CLOEXEC | FSPICK_EMPTY_PATH);

	return context < 0 ? -errno : configure(context, options, FSCONFIG_CMD_RECONFIGURE);
}
