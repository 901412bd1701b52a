#include "container/hide/tree_watch.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <poll.h>
#include <sys/inotify.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <unistd.h>

#include "base/dir.h"
#include "base/error.h"
#include "base/fd.h"
#include "base/text.h"

/* Only the close tells of a write through a mapping, or by io_submit(). */
#define CHANGES (IN_CREATE | IN_DELETE | IN_MOVE | IN_MODIFY | IN_CLOSE_WRITE | IN_ATTRIB)
/* One event for each watch at most, so the queue stays short. */
#define EVENTS (CHANGES | IN_ONESHOT | IN_MASK_CREATE)
#define WATCHES_MAX 32768UL
/* Each file takes a stat(), even one that is hidden or ignored, and a command may be waiting. */
#define NAMES_MAX 200000
/* The user's other programs, or the other accounts of sbshd, need watches too. */
#define SHARE_OF_LIMIT 8
#define LIMIT_FILE "/proc/sys/fs/inotify/max_user_watches"
#define LIMIT_BYTES_MAX 32
#define DEPTH_MAX 100
#define PAUSE_MAX 15U
#define LISTING_BYTES (32UL * 1024)
#define ZFS_SUPER_MAGIC 0x2fc12fc1

/* On others, such as NFS and FUSE, files change without this kernel's knowledge. */
static const long local_file_systems[] = { EXT4_SUPER_MAGIC,     XFS_SUPER_MAGIC,
	                                   BTRFS_SUPER_MAGIC,    TMPFS_MAGIC,
	                                   F2FS_SUPER_MAGIC,     ZFS_SUPER_MAGIC,
	                                   OVERLAYFS_SUPER_MAGIC };

static bool is_local(int dir_fd)
{
	struct statfs fs;

	if (fstatfs(dir_fd, &fs) < 0)
		return false;
	for (size_t i = 0; i < ARRAY_LEN(local_file_systems); i++)
		if ((uint32_t)fs.f_type == (uint32_t)local_file_systems[i])
			return true;
	return false;
}

int inotify_add_local(int inotify_fd, int dir_fd, uint32_t events)
{
	auto_free char *link = xasprintf("/proc/self/fd/%d", dir_fd);

	if (!is_local(dir_fd))
		return -EREMOTE;

	int descriptor = inotify_add_watch(inotify_fd, link, events);

	return descriptor < 0 ? -errno : descriptor;
}

struct tree_watch tree_watch_open(void)
{
	auto_buf struct buf limit = { 0 };

	if (file_read(AT_FDCWD, LIMIT_FILE, LIMIT_BYTES_MAX, &limit) < 0)
		return (struct tree_watch){ .fd = -1 };

	size_t share = strtoul(buf_str(&limit), NULL, 10) / SHARE_OF_LIMIT;

	return (struct tree_watch){ .fd = inotify_init1(IN_CLOEXEC),
		                    .watches_left = MIN(share, WATCHES_MAX) };
}

void tree_watch_close(struct tree_watch *watch)
{
	fd_close(&watch->fd);
}

int tree_watch_add(struct tree_watch *watch, int fd)
{
	if (watch->watches_left == 0)
		return -ENOSPC;

	int result = inotify_add_local(watch->fd, fd, EVENTS);

	watch->watches_left -= result >= 0;
	return result >= 0 || result == -EEXIST ? 0 : result;
}

/* A change through another link is reported only to the file's own watch. */
static int add_if_linked(struct tree_watch *watch, int dir_fd, const char *name)
{
	struct stat st;

	if (fstatat(dir_fd, name, &st, AT_SYMLINK_NOFOLLOW) < 0)
		return errno == ENOENT ? 0 : -errno;
	if (!S_ISREG(st.st_mode) || st.st_nlink == 1)
		return 0;

	auto_close int fd = dir_open(dir_fd, name, O_PATH | O_NOFOLLOW, 0);

	return fd < 0 ? fd : tree_watch_add(watch, fd);
}

static int add_entries(struct tree_watch *watch, int fd, struct strv *subdirs)
{
	static char chunk[LISTING_BYTES] __attribute__((aligned(__alignof__(struct dirent64))));
	ssize_t got;

	while ((got = getdents64(fd, chunk, sizeof(chunk))) > 0) {
		for (const char *next = chunk; next < chunk + got;) {
			const struct dirent64 *entry = (const void *)next;

			next += entry->d_reclen;
			if (streq(entry->d_name, ".") || streq(entry->d_name, ".."))
				continue;
			if (++watch->names > NAMES_MAX)
				return -E2BIG;
			if (entry->d_type == DT_REG || entry->d_type == DT_UNKNOWN)
				TRY(add_if_linked(watch, fd, entry->d_name));
			if (entry->d_type == DT_DIR || entry->d_type == DT_UNKNOWN)
				strv_add(subdirs, entry->d_name);
		}
	}
	return got < 0 ? -errno : 0;
}

/* A directory is watched before it is listed, so none that is made meanwhile goes unnoticed. */
static int add_tree(struct tree_watch *watch, int parent_fd, const char *name, unsigned depth)
{
	auto_close int fd =
		dir_open(parent_fd, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW, RESOLVE_NO_XDEV);
	auto_strv struct strv subdirs = { 0 };

	if (depth > 0 && (fd == -ENOTDIR || fd == -ELOOP || fd == -ENOENT))
		return 0;
	if (depth > 0 && fd == -EACCES && watch->skips_closed_dirs &&
	    faccessat(parent_fd, name, X_OK, AT_EACCESS) < 0 && errno == EACCES)
		return 0;
	TRY(depth > DEPTH_MAX ? -ENAMETOOLONG : fd);
	TRY(tree_watch_add(watch, fd));
	TRY(add_entries(watch, fd, &subdirs));
	for (size_t i = 0; i < subdirs.len; i++)
		TRY(add_tree(watch, fd, subdirs.items[i], depth + 1));
	return 0;
}

int tree_watch_add_tree(struct tree_watch *watch, int dir_fd)
{
	return add_tree(watch, dir_fd, ".", 0);
}

bool tree_watch_is_quiet(int fd)
{
	return fd >= 0 && poll(&(struct pollfd){ fd, POLLIN, 0 }, 1, 0) == 0;
}

bool watch_backoff_use(struct watch_backoff *backoff, int fd)
{
	bool is_quiet = tree_watch_is_quiet(fd);

	if (is_quiet)
		*backoff = (struct watch_backoff){ 0 };
	return is_quiet;
}

bool watch_backoff_allows(struct watch_backoff *backoff)
{
	if (backoff->left > 0) {
		backoff->left--;
		return false;
	}
	backoff->left = backoff->pause;
	backoff->pause = MIN(2 * backoff->pause + 1, PAUSE_MAX);
	return true;
}
