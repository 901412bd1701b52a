#include "mounter/transfer.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/dir.h"
#include "base/fd.h"
#include "container/mount.h"
#include "container/trust.h"
#include "mounter/monitor_client.h"

static int stores_fd;

static int cannot_mount(const char *path, int errnum, struct error *err)
{
	return error_set(err, errnum, "cannot mount %s in the container", path);
}

static int make_point(const char *path, mode_t type, const char *target)
{
	auto_buf struct buf body = { 0 };

	pack_str(&body, path);
	pack_u32(&body, type);
	pack_str(&body, target);
	return monitor_ask(MOUNTER_MAKE_POINT, &body, -1);
}

/* A link is a second name for a view. Where the image leaves no room, the view has only one. */
static int copy_link(const char *path, struct error *err)
{
	char target[PATH_MAX] = "";
	int result = readlink(path, target, sizeof(target) - 1) < 0
	                     ? -errno
	                     : make_point(path, S_IFLNK, target);

	if (result == 0 || result == -EROFS || result == -ENOTDIR || result == -ENOENT)
		return 0;
	return error_set(err, -result, "cannot link %s", path);
}

/* Copies the links at and below path, and makes a mount point for each mount, which it lists. */
static int make_points(const char *path, struct strv *mounts, struct error *err)
{
	const char *name = path[0] ? path : "/";
	auto_strv struct strv entries = { 0 };
	struct statx st;

	if (statx(AT_FDCWD, name, AT_SYMLINK_NOFOLLOW, STATX_TYPE, &st) < 0)
		return cannot_mount(name, errno, err);
	if (S_ISLNK(st.stx_mode))
		return copy_link(path, err);

	bool is_mount = st.stx_attributes & STATX_ATTR_MOUNT_ROOT;
	int result = is_mount ? make_point(path, st.stx_mode & S_IFMT, "")
	                      : dir_list(AT_FDCWD, name, &entries);

	if (result < 0)
		return cannot_mount(name, -result, err);
	if (is_mount)
		strv_add(mounts, path);
	for (size_t i = 0; i < entries.len; i++) {
		auto_free char *entry = xasprintf("%s/%s", path, entries.items[i]);

		TRY(make_points(entry, mounts, err));
	}
	return 0;
}

static int attach_copy(int dir_fd, const char *source, const char *target, uint64_t attributes,
                       struct error *err)
{
	struct mount_attr change = { .attr_set = attributes };
	auto_close int fd =
		open_tree(dir_fd, source, OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_RECURSIVE);
	auto_buf struct buf body = { 0 };

	if (fd < 0 || mount_setattr(fd, "", AT_EMPTY_PATH, &change, sizeof(change)) < 0)
		return cannot_mount(target, errno, err);
	pack_str(&body, target);

	int result = monitor_ask(MOUNTER_ATTACH, &body, fd);

	return result < 0 ? cannot_mount(target, -result, err) : 0;
}

static int bind_store(const char *source, const char *target, uint64_t attributes,
                      struct error *err)
{
	return attach_copy(stores_fd, source, target, attributes, err);
}

/* Only the container shows which stores of certificates its image has. */
static int cover_stores(const struct profile *profile, int root_fd, int files_fd, struct error *err)
{
	if (fchdir(root_fd) < 0 || chroot(".") < 0)
		return error_set(err, errno, "cannot look into Docker's container");
	stores_fd = files_fd;
	return trust_cover_stores(profile, bind_store, err);
}

int transfer_root(const struct container_spec *spec, int files_fd, struct error *err)
{
	auto_close int root_fd = monitor_ask(MOUNTER_ENTER, NULL, -1);
	auto_strv struct strv mounts = { 0 };

	if (root_fd < 0)
		return error_set(err, -root_fd, "cannot enter Docker's container");
	TRY(make_points("", &mounts, err));

	int result = monitor_ask(MOUNTER_SEAL, NULL, -1);

	if (result < 0)
		return error_set(err, -result, "cannot make / read-only");
	for (size_t i = 0; i < mounts.len; i++)
		TRY(attach_copy(AT_FDCWD, mounts.items[i], mounts.items[i], 0, err));
	return spec->proxy_fd < 0 ? 0 : cover_stores(spec->profile, root_fd, files_fd, err);
}
