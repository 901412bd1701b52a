#include "container/mount.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/text.h"

int mount_new(const char *type, const char *target, unsigned long flags, const char *options,
              struct error *err)
{
	int result = dir_create(AT_FDCWD, target, 0755);

	if (result == 0 && mount(type, target, type, flags, options) < 0)
		result = -errno;
	return result < 0 ? error_set(err, -result, "cannot mount a %s at %s", type, target) : 0;
}

int mount_copy(const char *source, uint64_t attributes, struct error *err)
{
	struct mount_attr change = { .attr_set = attributes };
	auto_close int fd =
		open_tree(AT_FDCWD, source, OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_RECURSIVE);

	if (fd < 0 ||
	    mount_setattr(fd, "", AT_EMPTY_PATH | AT_RECURSIVE, &change, sizeof(change)) < 0)
		return error_set(err, errno, "cannot mount %s", source);
	return take_fd(&fd);
}

int make_parents(const char *path)
{
	size_t len = (size_t)(path_name(path) - path);
	auto_free char *parent = xstrndup(path, len > 0 ? len - 1 : 0);

	return parent[0] ? dir_create(AT_FDCWD, parent, 0755) : 0;
}

static int make_mount_point(const char *target, bool is_dir)
{
	if (is_dir)
		return dir_create(AT_FDCWD, target, 0755);
	if (mknod(target, S_IFREG | 0644, 0) == 0 || errno == EEXIST)
		return 0;
	TRY(make_parents(target));
	return file_create(AT_FDCWD, target, 0644, "");
}

int mount_attach(int mount_fd, const char *target, struct error *err)
{
	struct stat st;
	int result =
		fstat(mount_fd, &st) < 0 ? -errno : make_mount_point(target, S_ISDIR(st.st_mode));

	if (result == 0 && move_mount(mount_fd, "", AT_FDCWD, target, MOVE_MOUNT_F_EMPTY_PATH) < 0)
		result = -errno;
	return result < 0 ? error_set(err, -result, "cannot mount %s in the container", target) : 0;
}

int mount_bind(const char *source, const char *target, uint64_t attributes, struct error *err)
{
	auto_close int fd = mount_copy(source, attributes, err);

	return fd < 0 ? fd : mount_attach(fd, target, err);
}

int mount_seal(const char *target, struct error *err)
{
	struct mount_attr change = { .attr_set = MOUNT_READ_ONLY };

	if (mount_setattr(AT_FDCWD, target, 0, &change, sizeof(change)) < 0)
		return error_set(err, errno, "cannot make %s read-only", target);
	return 0;
}
