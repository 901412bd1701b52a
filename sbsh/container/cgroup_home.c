/* Finds the cgroups of this process, where systemd and every container runtime mount them. */
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/text.h"
#include "container/cgroup.h"

#define OWN_LEAF "supervisors"
#define CONTROL_FILE_MAX (64UL * 1024)

const char *const controller_names[CONTROLLER_COUNT] = { "memory", "cpu", "pids" };

/* A shortage must not pass for a host without cgroups, where limits fall back to rlimits. */
static bool worked(int result)
{
	die_if_short(-result);
	return result >= 0;
}

static bool is_usable(const char *path, long magic)
{
	struct statfs fs;

	if (statfs(path, &fs) == 0 && access(path, W_OK | X_OK) == 0)
		return fs.f_type == magic;
	die_if_short(errno);
	return false;
}

static void adopt_v1(struct cgroup_home *home, const char *controllers, const char *own)
{
	for (size_t i = 0; i < CONTROLLER_COUNT; i++) {
		if (!text_lists(controllers, controller_names[i]) || home->dirs[i].path)
			continue;

		auto_free char *path = xasprintf(CGROUP_ROOT "/%s%s", controllers, own);

		if (is_usable(path, CGROUP_SUPER_MAGIC))
			home->dirs[i].path = take_ptr(&path);
	}
}

/*
 * Only the root, or a cgroup without processes, can hand controllers down. A cgroup that we share
 * with other processes is not ours to rearrange.
 */
static bool vacate(int dir)
{
	auto_free char *only_us = xasprintf("%d\n", getpid());
	auto_buf struct buf procs = { 0 };

	if (!worked(faccessat(dir, "cgroup.type", F_OK, 0) < 0 ? -errno : 0))
		return true;
	if (!worked(file_read(dir, "cgroup.procs", CONTROL_FILE_MAX, &procs)))
		return false;
	return procs.len == 0 ||
	       (streq(buf_str(&procs), only_us) && worked(dir_create(dir, OWN_LEAF, 0755)) &&
	        worked(file_write(dir, OWN_LEAF "/cgroup.procs", "0")));
}

static void adopt_v2(struct cgroup_home *home, const char *own)
{
	size_t leaf_len = streq(path_name(own), OWN_LEAF) ? strlen("/" OWN_LEAF) : 0;
	auto_free char *path = xasprintf(CGROUP_ROOT "%.*s", (int)(strlen(own) - leaf_len), own);

	if (!is_usable(path, CGROUP2_SUPER_MAGIC))
		return;

	auto_close int dir = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);

	if (!worked(dir < 0 ? -errno : 0) || !vacate(dir))
		return;
	for (size_t i = 0; i < CONTROLLER_COUNT; i++) {
		auto_free char *enable = xasprintf("+%s", controller_names[i]);

		if (!home->dirs[i].path &&
		    worked(file_write(dir, "cgroup.subtree_control", enable)))
			home->dirs[i] = (struct cgroup_dir){ xstrdup(path), true };
	}
}

/* Each line is NUMBER:CONTROLLERS:PATH, with no controllers for v2. The top's path becomes "". */
static bool next_line(char **rest, const char **ret_controllers, const char **ret_path)
{
	for (char *line; (line = strsep(rest, "\n"));) {
		strsep(&line, ":");
		*ret_controllers = strsep(&line, ":");
		if (line && line[0] == '/' && !text_after(line, "/..")) {
			*ret_path = streq(line, "/") ? "" : line;
			return true;
		}
	}
	return false;
}

struct cgroup_dir cgroup_of_process(pid_t pid, enum controller controller)
{
	auto_free char *file = xasprintf("/proc/%d/cgroup", pid);
	auto_buf struct buf table = { 0 };
	const char *controllers;
	const char *own;

	/* The line for v2 comes last. */
	if (file_read(AT_FDCWD, file, CONTROL_FILE_MAX, &table) == 0)
		for (char *rest = table.data; next_line(&rest, &controllers, &own);)
			if (!controllers[0] ||
			    text_lists(controllers, controller_names[controller]))
				return (struct cgroup_dir){ xasprintf(CGROUP_ROOT "/%s%s",
					                              controllers, own),
					                    !controllers[0] };
	return (struct cgroup_dir){ 0 };
}

void cgroup_home_find(struct cgroup_home *ret_home)
{
	auto_buf struct buf table = { 0 };
	const char *controllers;
	const char *own;

	*ret_home = (struct cgroup_home){ 0 };
	if (!worked(file_read(AT_FDCWD, "/proc/self/cgroup", CONTROL_FILE_MAX, &table)))
		return;
	for (char *rest = table.data; next_line(&rest, &controllers, &own);) {
		if (controllers[0])
			adopt_v1(ret_home, controllers, own);
		else
			adopt_v2(ret_home, own);
	}
}

void cgroup_home_forbid_swap(const struct cgroup_home *home)
{
	const struct cgroup_dir *dir = &home->dirs[CONTROLLER_MEMORY];
	auto_free char *path = dir->v2 ? xasprintf("%s/memory.swap.max", dir->path) : NULL;

	if (path)
		file_write(AT_FDCWD, path, "0");
}
