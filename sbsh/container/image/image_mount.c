#include "container/image/image_mount.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/dir.h"
#include "base/fd.h"
#include "base/text.h"
#include "container/mount.h"
#include "container/overlay.h"

/* These are the container's own, whatever the image has there. */
static const char *const left_out[] = { "./dev", "./run", "./sys" };

int image_mount_hold(const char *image_root, struct error *err)
{
	auto_close int fd = mount_copy(image_root, MOUNT_READ_ONLY, err);

	TRY(fd);
	TRY(mount_attach(fd, "proc", err));
	return take_fd(&fd);
}

static bool is_left_out(const char *path)
{
	for (size_t i = 0; i < ARRAY_LEN(left_out); i++)
		if (streq(path, left_out[i]))
			return true;
	return false;
}

enum own {
	OWN_NOTHING,
	OWN_DIRECTORY,
	OWN_MOUNT,
	OWN_OTHER,
};

/* What the container's tree has at path. */
static enum own own_kind(const char *path)
{
	struct statx st;

	if (statx(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW, STATX_TYPE, &st) < 0) {
		die_if_short(errno);
		return OWN_NOTHING;
	}
	if (st.stx_attributes & STATX_ATTR_MOUNT_ROOT)
		return OWN_MOUNT;
	return S_ISDIR(st.stx_mode) ? OWN_DIRECTORY : OWN_OTHER;
}

static bool holds_mount(const char *dir)
{
	auto_strv struct strv names = { 0 };
	int result = dir_list(AT_FDCWD, dir, &names);
	bool found = result < 0;

	die_if_short(-result);
	for (size_t i = 0; i < names.len && !found; i++) {
		auto_free char *path = xasprintf("%s/%s", dir, names.items[i]);
		enum own kind = own_kind(path);

		found = kind == OWN_MOUNT || (kind == OWN_DIRECTORY && holds_mount(path));
	}
	return found;
}

/* The copy of a mount is as read-only as the mount. */
static int add_entry(int dir_fd, const char *name, const char *path, struct error *err)
{
	char link[PATH_MAX] = "";

	if (readlinkat(dir_fd, name, link, sizeof(link) - 1) > 0)
		return symlink(link, path) < 0 ? error_set(err, errno, "cannot link %s", path + 1)
		                               : 0;

	auto_close int fd = open_tree(dir_fd, name, OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC);

	if (fd < 0)
		return error_set(err, errno, "cannot mount the image's %s", path + 1);
	return mount_attach(fd, path, err);
}

/* One mount in place of one for each entry, where the file system allows. */
static bool overlay_whole(int dir_fd, const char *dir)
{
	struct error ignored;
	auto_close int fd = holds_mount(dir) ? -1 : overlay_new(dir, dir_fd, dir, &ignored);
	int result = fd < 0 ? fd : mount_attach(fd, dir, &ignored);

	die_if_short(-result);
	return result == 0;
}

/* Fills a directory that both trees have. */
static int merge(int image_fd, const char *dir, struct error *err)
{
	auto_close int dir_fd = dir_open(image_fd, dir, O_RDONLY | O_DIRECTORY, RESOLVE_IN_ROOT);
	auto_strv struct strv names = { 0 };

	if (dir_fd == -ENOENT || dir_fd == -ENOTDIR || dir_fd == -EACCES || dir_fd == -ELOOP)
		return 0;
	if (dir_fd >= 0 && streq(dir, "./etc") && overlay_whole(dir_fd, dir))
		return 0;

	int result = dir_fd < 0 ? dir_fd : dir_list(dir_fd, ".", &names);

	if (result < 0)
		return error_set(err, -result, "cannot read the image's %s/", dir + 1);
	for (size_t i = 0; i < names.len && result == 0; i++) {
		auto_free char *path = xasprintf("%s/%s", dir, names.items[i]);
		enum own kind = is_left_out(path) ? OWN_OTHER : own_kind(path);

		if (kind == OWN_NOTHING)
			result = add_entry(dir_fd, names.items[i], path, err);
		else if (kind == OWN_DIRECTORY)
			result = merge(image_fd, path, err);
	}
	return result;
}

int image_mount_fill(int image_fd, struct error *err)
{
	return merge(image_fd, ".", err);
}
