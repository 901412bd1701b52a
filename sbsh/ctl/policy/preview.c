#include "ctl/policy/preview.h"

#include <fcntl.h>
#include <sched.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/text.h"
#include "container/image/image_mount.h"
#include "container/image/store.h"
#include "container/mount.h"
#include "container/views.h"
#include "policy/file/fault.h"

static int enter_namespaces(struct error *err)
{
	auto_free char *uids = xasprintf("%u %u 1", geteuid(), geteuid());
	auto_free char *gids = xasprintf("%u %u 1", getegid(), getegid());
	bool is_root = geteuid() == 0;

	if (unshare(CLONE_NEWNS | (is_root ? 0 : CLONE_NEWUSER)) < 0 ||
	    (!is_root && (file_write(AT_FDCWD, "/proc/self/setgroups", "deny") < 0 ||
	                  file_write(AT_FDCWD, "/proc/self/uid_map", uids) < 0 ||
	                  file_write(AT_FDCWD, "/proc/self/gid_map", gids) < 0)) ||
	    mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0)
		return error_set(err, errno, "cannot make a namespace to look into the image");
	return 0;
}

/* What the caller cannot reach is left out. */
static void keep(const char *spelled, struct views *views)
{
	auto_free char *path = realpath(spelled, NULL);
	struct error ignored;
	int fd = path && !streq(path, "/") ? mount_copy(path, MOUNT_READ_ONLY, &ignored) : -1;

	if (fd >= 0)
		views_add(views, path, spelled, fd);
}

int preview_enter(struct profile *profile, struct error *err)
{
	auto_views struct views views = { 0 };

	TRY(store_open_image(profile, err));
	if (!profile->image_root)
		return 0;
	TRY(enter_namespaces(err));
	keep("/proc", &views);
	keep(profile->workspace, &views);
	for (size_t i = 0; i < profile->mounts.len; i++)
		keep(profile->mounts.items[i], &views);
	for (size_t i = 0; i < profile->programs.len; i++)
		keep(profile->programs.items[i], &views);
	TRY(mount_new("tmpfs", STAGE, 0, NULL, err));
	if (chdir(STAGE) < 0 || dir_create(AT_FDCWD, "tmp", 0755) < 0)
		return error_set(err, errno, "cannot look into the image");

	auto_close int image_fd = image_mount_hold(profile->image_root, err);

	TRY(image_fd);
	if (chroot(".") < 0)
		return error_set(err, errno, "cannot look into the image");
	TRY(views_attach(&views, err));
	return image_mount_fill(image_fd, err);
}
