#include "monitor/idmap.h"

#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <sched.h>
#include <signal.h>
#include <sys/fsuid.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/fd.h"

#define OVER_FILES \
	(CAPABILITY(CAP_CHOWN) | CAPABILITY(CAP_DAC_OVERRIDE) | CAPABILITY(CAP_DAC_READ_SEARCH) | \
	 CAPABILITY(CAP_FOWNER) | CAPABILITY(CAP_FSETID) | CAPABILITY(CAP_MKNOD))

static void add_range(struct buf *map, uint32_t from, uint32_t to, uint32_t count)
{
	if (count > 0)
		buf_printf(map, "%u %u %u\n", from, to, count);
}

/* Every other id stays itself: the kernel could not copy a file with an unmapped owner up. */
static char *map_swapped(uint32_t one, uint32_t other)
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
	add_range(&map, high + 1, high + 1, UINT32_MAX - high - 1);
	return buf_take(&map);
}

static char *map_only(uint32_t first, uint32_t second, uint32_t third)
{
	struct buf map = { 0 };

	add_range(&map, first, first, 1);
	add_range(&map, second, second, second != first);
	add_range(&map, third, third, third != first && third != second);
	return buf_take(&map);
}

/* Takes the maps over. */
static int write_maps(pid_t pid, char *users, char *groups)
{
	auto_free char *user_map = users;
	auto_free char *group_map = groups;
	auto_free char *path = xasprintf("/proc/%d", pid);
	auto_close int dir_fd = open(path, O_PATH | O_CLOEXEC);

	TRY(file_write(dir_fd, "setgroups", "deny"));
	TRY(file_write(dir_fd, "uid_map", user_map));
	return file_write(dir_fd, "gid_map", group_map);
}

int idmap_session(pid_t pid, const struct user_ids *writer, const struct user_ids *account,
                  const struct user_ids *earlier)
{
	return write_maps(pid, map_only(writer->uid, account->uid, earlier->uid),
	                  map_only(writer->gid, account->gid, earlier->gid));
}

static int open_namespace_of(pid_t pid, const struct stat *dir, const struct user_ids *writer)
{
	auto_free char *path = xasprintf("/proc/%d/ns/user", pid);

	TRY(write_maps(pid, map_swapped(dir->st_uid, writer->uid),
	               map_swapped(dir->st_gid, writer->gid)));

	int fd = open(path, O_RDONLY | O_CLOEXEC);

	return fd < 0 ? -errno : fd;
}

/* A namespace needs a process only while it is being set up. */
static int open_namespace(const struct stat *dir, const struct user_ids *writer)
{
	pid_t parent = getpid();
	pid_t pid = (pid_t)syscall(SYS_clone, CLONE_NEWUSER | SIGCHLD, NULL, NULL, NULL, NULL);

	if (pid < 0)
		return -errno;
	if (pid == 0) {
		if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent)
			pause();
		_exit(0);
	}

	int fd = open_namespace_of(pid, dir, writer);

	spawn_stop(&pid);
	return fd;
}

int idmap_mount(int mount_fd, const struct stat *dir, const struct user_ids *writer)
{
	auto_close int namespace_fd = open_namespace(dir, writer);
	struct mount_attr change = { .attr_set = MOUNT_ATTR_IDMAP | MOUNT_ATTR_RDONLY,
		                     .userns_fd = (uint64_t)namespace_fd };

	TRY(namespace_fd);
	return mount_setattr(mount_fd, "", AT_EMPTY_PATH, &change, sizeof(change)) < 0 ? -EOPNOTSUPP
	                                                                               : 0;
}

/* Neither call tells of a failure, but each returns the id in force. */
static bool meet_files_as(uid_t uid, gid_t gid, uint32_t without)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3, 0 };
	struct __user_cap_data_struct sets[2];

	setfsgid(gid);
	setfsuid(uid);
	if (syscall(SYS_capget, &header, sets) < 0)
		return false;
	sets[0].effective = sets[0].permitted & ~without;
	return syscall(SYS_capset, &header, sets) == 0 && (gid_t)setfsgid(gid) == gid &&
	       (uid_t)setfsuid(uid) == uid;
}

static uint32_t swap_id(uint32_t id, uint32_t one, uint32_t other)
{
	return id == one ? other : id == other ? one : id;
}

/* Through the idmapped mount, the swapped ids have exactly the account's rights on the host. */
int idmap_assume(const struct user_ids *account, const struct user_ids *writer,
                 const struct stat *idmapped)
{
	uid_t owner = idmapped ? idmapped->st_uid : writer->uid;
	gid_t group = idmapped ? idmapped->st_gid : writer->gid;
	auto_free gid_t *groups = xcalloc(account->group_count + 1, sizeof(gid_t));

	for (size_t i = 0; i < account->group_count; i++)
		groups[i] = swap_id(account->groups[i], group, writer->gid);
	if (setgroups(account->group_count, groups) < 0 ||
	    !meet_files_as(swap_id(account->uid, owner, writer->uid),
	                   swap_id(account->gid, group, writer->gid), OVER_FILES))
		return -EPERM;
	return 0;
}

int idmap_restore(void)
{
	return meet_files_as(0, 0, CAPABILITY(CAP_MKNOD)) ? 0 : -EPERM;
}
