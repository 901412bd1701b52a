#include "container/layer/idmap.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/text.h"
#include "container/mount.h"

#define LINKS_MAX 40
#define IDS (UINT32_MAX)

struct way {
	int fd;
	struct buf rest;
	unsigned links;
};

static int follow_link(struct way *way, int link_fd)
{
	char target[PATH_MAX];
	ssize_t len = readlinkat(link_fd, "", target, sizeof(target));

	if (len <= 0 || ++way->links > LINKS_MAX)
		return -ELOOP;

	auto_free char *rest = buf_take(&way->rest);

	buf_printf(&way->rest, "%.*s%s", (int)len, target, rest);
	return 0;
}

static int take_step(struct way *way, uid_t owner, bool is_first)
{
	const char *rest = buf_str(&way->rest);
	size_t skip = strspn(rest, "/");
	size_t len = is_first && skip ? 0 : strcspn(rest + skip, "/");
	auto_free char *name = len ? xstrndup(rest + skip, len) : xstrdup(is_first ? "/" : ".");
	auto_close int fd = openat(way->fd, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	struct stat st;

	if (fd < 0 || fstat(fd, &st) < 0)
		return -errno;
	buf_drop_front(&way->rest, skip + len);
	if (S_ISLNK(st.st_mode))
		return st.st_uid == 0 || st.st_uid == owner ? follow_link(way, fd) : -EPERM;
	fd_close(&way->fd);
	way->fd = take_fd(&fd);
	return 0;
}

/* Or whoever owns a link on the way could aim it at root's files, and have them lent. */
static bool leads_straight(const char *spelled, const struct stat *dir)
{
	struct way way = { .fd = -1 };
	unsigned followed = UINT_MAX;
	struct stat st;
	int result = 0;

	buf_add_str(&way.rest, spelled);
	while (result == 0 && way.rest.len > 0) {
		bool is_first = followed != way.links;

		followed = way.links;
		result = take_step(&way, dir->st_uid, is_first);
	}

	bool arrived = result == 0 && fstat(way.fd, &st) == 0 && st.st_dev == dir->st_dev &&
	               st.st_ino == dir->st_ino;

	fd_close(&way.fd);
	buf_free(&way.rest);
	return arrived;
}

static void add_range(struct buf *map, uint32_t from, uint32_t to, uint32_t count)
{
	if (count > 0)
		buf_printf(map, "%u %u %u\n", from, to, count);
}

/* Every other id stays itself: the kernel could not copy a file with an unmapped owner up. */
static char *map_swap(uint32_t one, uint32_t other)
{
	struct buf map = { 0 };
	uint32_t low = one < other ? one : other;
	uint32_t high = one < other ? other : one;

	add_range(&map, 0, 0, low);
	add_range(&map, low, high, 1);
	if (low != high) {
		add_range(&map, low + 1, low + 1, high - low - 1);
		add_range(&map, high, low, 1);
	}
	add_range(&map, high + 1, high + 1, IDS - high - 1);
	return buf_take(&map);
}

static uint32_t swap_id(uint32_t id, uint32_t one, uint32_t other)
{
	return id == one ? other : id == other ? one : id;
}

struct file_ids idmap_map_ids(const struct idmap *idmap, const struct account *account,
                              const struct file_ids *ids)
{
	struct file_ids mapped = { swap_id(ids->uid, idmap->owner, account->uid),
		                   swap_id(ids->gid, idmap->group, account->gid),
		                   xcalloc(ids->group_count + 1, sizeof(gid_t)), ids->group_count };

	for (size_t i = 0; i < ids->group_count; i++)
		mapped.groups[i] = swap_id(ids->groups[i], idmap->group, account->gid);
	return mapped;
}

static int write_map(pid_t pid, const char *file, const char *map)
{
	auto_free char *path = xasprintf("/proc/%d/%s", pid, file);

	return file_write(AT_FDCWD, path, map);
}

/* A namespace needs a process only while it is being set up. */
static int open_namespace(const char *users, const char *groups)
{
	pid_t parent = getpid();
	pid_t pid = (pid_t)syscall(SYS_clone, CLONE_NEWUSER | SIGCHLD, NULL, NULL, NULL, NULL);

	if (pid < 0)
		return -errno;
	if (pid == 0) {
		/* It holds its parent's sockets and locks, so it must not outlive it. */
		if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent)
			pause();
		_exit(0);
	}

	auto_free char *path = xasprintf("/proc/%d/ns/user", pid);
	int result = write_map(pid, "uid_map", users);

	if (result == 0 && (result = write_map(pid, "gid_map", groups)) == 0 &&
	    (result = open(path, O_RDONLY | O_CLOEXEC)) < 0)
		result = -errno;
	kill(pid, SIGKILL);
	TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
	return result;
}

int idmap_identity(const struct account *account)
{
	auto_free char *user = xasprintf("%u %u 1", account->uid, account->uid);
	auto_free char *group = xasprintf("%u %u 1", account->gid, account->gid);

	return open_namespace(user, group);
}

int idmap_directory(struct idmap *idmap, const char *spelled, int dir_fd,
                    const struct account *account, struct error *err)
{
	struct statfs fs;
	struct stat dir;

	if (fstat(dir_fd, &dir) < 0)
		return error_set(err, errno, "cannot examine %s", spelled);
	if (!leads_straight(spelled, &dir))
		return error_msg(err,
		                 "%s leads to the workspace by a symlink of neither root nor the "
		                 "workspace's owner; give `workspace` the real path",
		                 spelled);
	if (idmap->namespace_fd < 0 || idmap->owner != dir.st_uid || idmap->group != dir.st_gid) {
		auto_free char *users = map_swap(dir.st_uid, account->uid);
		auto_free char *groups = map_swap(dir.st_gid, account->gid);

		fd_close(&idmap->namespace_fd);
		*idmap = (struct idmap){ dir.st_uid, dir.st_gid, open_namespace(users, groups) };
	}
	if (idmap->namespace_fd < 0)
		return error_set(err, -idmap->namespace_fd, "cannot map the owner of %s", spelled);

	struct mount_attr change = { .attr_set = MOUNT_ATTR_IDMAP | MOUNT_READ_ONLY,
		                     .userns_fd = (uint64_t)idmap->namespace_fd };
	auto_close int fd =
		open_tree(dir_fd, "", AT_EMPTY_PATH | OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC);

	/* An overlay of it would leave no room for the one that checks the account's rights. */
	if (fd >= 0 && fstatfs(fd, &fs) == 0 && fs.f_type == OVERLAYFS_SUPER_MAGIC)
		errno = EOPNOTSUPP;
	else if (fd >= 0 && mount_setattr(fd, "", AT_EMPTY_PATH, &change, sizeof(change)) == 0)
		return take_fd(&fd);
	error_format(err, errno, "cannot make %s, which is not %s's, writable", spelled,
	             account->name);
	error_advise(err, "that takes an idmapped mount (Linux 5.19 with ext4, XFS or btrfs): give "
	                  "the account a copy of its own, or set writes = none");
	return -EOPNOTSUPP;
}
