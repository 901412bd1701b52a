#include "container/layer/mounts.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <linux/openat2.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/dir.h"
#include "base/fd.h"
#include "base/filesystem.h"
#include "base/text.h"
#include "container/mount.h"
#include "container/overlay.h"
#include "container/userns.h"

static bool has_root(const struct session_mounts *mounts)
{
	return mounts->root.fd >= 0;
}

/* Returns root's number, or a negative errno. fd is -1 for none, and ret_fd may be NULL. */
static int ask(struct session_mounts *mounts, enum mounts_message type, const struct buf *body,
               int fd, int *ret_fd)
{
	struct message answer;

	TRY(channel_send(&mounts->root, type, body, &(struct fd_list){ { fd }, fd >= 0 }));
	TRY(channel_wait(&mounts->root, NO_DEADLINE, &answer));

	auto_fd_list struct fd_list given = channel_take_fds(&mounts->root, &answer);
	struct reader in = message_reader(&answer);
	int number = (int)reader_u32(&in);

	TRY(number);
	if (ret_fd && given.len == 0)
		return -EMFILE;
	if (ret_fd)
		*ret_fd = take_fd(&given.fds[0]);
	return number;
}

static int make_own_stage(const struct account *self, struct error *err)
{
	TRY(userns_map_ids(self, err));
	/* What the host mounts and unmounts later shows here too, where the host shares it. */
	if (prctl(PR_SET_DUMPABLE, 0) < 0 || mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) < 0)
		return error_set(err, errno, "cannot part the session's mounts from the host's");
	TRY(mount_new("tmpfs", STAGE, MS_NOSUID | MS_NODEV, "mode=700", err));
	return mount_new("tmpfs", STAGE "/" STORE, MS_NOSUID | MS_NODEV, "mode=700", err);
}

int mounts_open(int root_fd, struct session_mounts *ret_mounts, struct error *err)
{
	const struct account self = { .uid = geteuid(), .gid = getegid() };
	struct session_mounts mounts = { .root = channel_of(root_fd) };

	if (unshare(CLONE_NEWNS | CLONE_NEWUSER) < 0)
		return userns_failure(errno, err);

	int result = has_root(&mounts) ? ask(&mounts, MOUNTS_MAP_IDS, NULL, -1, NULL) : 0;

	if (result < 0)
		return userns_failure(-result, err);
	if (!has_root(&mounts))
		TRY(make_own_stage(&self, err));
	mounts.entered_fd = open(".", O_PATH | O_CLOEXEC);
	if (chdir(STAGE) < 0)
		return error_set(err, errno, "cannot enter the session's file system");
	*ret_mounts = mounts;
	return 0;
}

static int open_real(const struct session_mounts *mounts, const char *path)
{
	auto_free char *link = xasprintf("/proc/self/fd/%d", mounts->entered_fd);
	int fd = dir_open(AT_FDCWD, path, O_PATH | O_DIRECTORY, RESOLVE_NO_SYMLINKS);
	char entered[PATH_MAX] = "";

	if (fd == -EACCES && readlink(link, entered, sizeof(entered) - 1) > 0 &&
	    streq(entered, path))
		return dir_open(mounts->entered_fd, ".", O_PATH, 0);
	return fd;
}

static int show(struct session_mounts *mounts, struct host_dir *dir, bool stands_in)
{
	auto_close int copy_fd =
		open_tree(dir->fd, "", AT_EMPTY_PATH | OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC);
	auto_buf struct buf body = { 0 };

	if (copy_fd < 0)
		return -errno;
	pack_u32(&body, stands_in);

	int number = ask(mounts, MOUNTS_SHOW, &body, copy_fd, &dir->shown_fd);

	TRY(number);
	dir->number = number;
	return 0;
}

static int cannot_stand_in(const struct session_mounts *mounts, const char *path, struct error *err)
{
	if (!has_root(mounts))
		return error_msg(err,
		                 "%s is not yours, and only root can make another's workspace take "
		                 "writes; use sbshd, or a copy of your own",
		                 path);
	return error_msg(err,
	                 "cannot make %s, which is not the account's, writable; that takes an "
	                 "idmapped mount (Linux 5.19 with ext4, XFS or btrfs): give the account a "
	                 "copy of its own, or set writes = none",
	                 path);
}

/* Where the kernel cannot idmap, a workspace that anyone may write needs no idmapping. */
static int show_by_root(struct session_mounts *mounts, struct host_dir *dir, const struct stat *st,
                        bool stands_in, struct error *err)
{
	int result = show(mounts, dir, stands_in);

	dir->is_idmapped = result == 0 && stands_in && st->st_uid != geteuid();
	if (result == -EOPNOTSUPP && !(st->st_mode & S_IWOTH))
		return cannot_stand_in(mounts, dir->path, err);
	if (result == -EOPNOTSUPP)
		result = show(mounts, dir, false);
	return result < 0 ? overlay_explain(dir->path, -result, err) : 0;
}

int mounts_open_host(struct session_mounts *mounts, const char *path, bool stands_in,
                     const char *target, struct host_dir *ret_dir, struct error *err)
{
	struct host_dir *dir = ret_dir;
	struct stat st;

	*dir = HOST_DIR_NONE;
	dir->path = xstrdup(path);
	dir->fd = open_real(mounts, path);
	if (dir->fd < 0 || fstat(dir->fd, &st) < 0)
		return error_set(err, dir->fd < 0 ? -dir->fd : errno, "cannot open %s", path);
	dir->has_mounts = overlay_has_mounts(path);

	bool is_by_root = has_root(mounts) && !dir->has_mounts;

	dir->readable_path = xstrdup(is_by_root ? target : path);
	if (is_by_root) {
		TRY(show_by_root(mounts, dir, &st, stands_in, err));
		return mount_attach(dir->shown_fd, target, err);
	}
	if (stands_in && st.st_uid != geteuid() && !has_root(mounts))
		return cannot_stand_in(mounts, path, err);
	dir->shown_fd = fcntl(dir->fd, F_DUPFD_CLOEXEC, 0);
	return dir->shown_fd < 0 ? error_set(err, errno, "cannot open %s", path) : 0;
}

void host_dir_close(struct host_dir *dir)
{
	free(take_ptr(&dir->path));
	free(take_ptr(&dir->readable_path));
	fd_close(&dir->fd);
	fd_close(&dir->shown_fd);
}

static int overlay_by_root(struct session_mounts *mounts, const struct writable_overlay *overlay)
{
	auto_buf struct buf body = { 0 };
	int fd;

	pack_u32(&body, overlay->omits_host ? MOUNTS_NO_HOST : (uint32_t)overlay->host->number);
	pack_str(&body, overlay->upper);
	pack_str(&body, overlay->work);
	for (const char *const *lower = overlay->lowers; *lower; lower++)
		pack_str(&body, *lower);
	TRY(ask(mounts, MOUNTS_OVERLAY, &body, -1, &fd));
	return fd;
}

static int overlay_by_session(const struct writable_overlay *overlay)
{
	auto_free char *work = xasprintf("%s/own", overlay->work); /* Root's has root's files. */
	auto_buf struct buf lowers = { 0 };

	TRY(dir_create(AT_FDCWD, work, 0700));
	for (const char *const *lower = overlay->lowers; *lower; lower++)
		buf_printf(&lowers, "%s%s", lowers.len > 0 ? ":" : "", *lower);
	if (!overlay->omits_host)
		buf_printf(&lowers, "%s/proc/self/fd/%d", lowers.len > 0 ? ":" : "",
		           overlay->host->fd);
	return filesystem_mount("overlay",
	                        FS_OPTIONS({ "lowerdir", buf_str(&lowers) },
	                                   { "upperdir", overlay->upper }, { "workdir", work },
	                                   WRITABLE_OVERLAY_OPTIONS, { "userxattr", NULL }),
	                        MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV);
}

int mounts_overlay(struct session_mounts *mounts, const struct writable_overlay *overlay,
                   struct error *err)
{
	struct host_dir *host = overlay->host;
	int fd = host->number < 0 ? -EINVAL : overlay_by_root(mounts, overlay);

	/* Overlays stack only two deep, which leaves no room for root's two on another. */
	if (fd == -EINVAL && !host->is_idmapped) {
		host->number = -1;
		fd = overlay_by_session(overlay);
	}
	return fd < 0 ? overlay_explain(host->path, -fd, err) : fd;
}

int mounts_forget(struct session_mounts *mounts)
{
	return has_root(mounts) ? ask(mounts, MOUNTS_FORGET, NULL, -1, NULL) : 0;
}

void mounts_release(struct session_mounts *mounts)
{
	if (has_root(mounts))
		ask(mounts, MOUNTS_RELEASE, NULL, -1, NULL);
}

int mounts_limit(struct session_mounts *mounts, enum store_limit limit, uint64_t value)
{
	auto_free char *text = xasprintf("%" PRIu64, value);
	auto_buf struct buf body = { 0 };

	if (!has_root(mounts))
		return filesystem_reconfigure(AT_FDCWD, STORE,
		                              FS_OPTIONS({ store_limit_key(limit), text }));
	pack_u32(&body, limit);
	pack_u64(&body, value);
	return ask(mounts, MOUNTS_LIMIT, &body, -1, NULL);
}

int mounts_connect_log(struct session_mounts *mounts, struct error *err)
{
	int fd = -1;
	int result = ask(mounts, MOUNTS_CONNECT_LOG, NULL, -1, &fd);

	return result < 0 ? error_set(err, -result, "cannot reach the logger") : fd;
}
