#include "verdict/path_trust.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <sys/statfs.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/text.h"
#include "verdict/table.h"

#define LINKS_MAX 40 /* As in the kernel. */

enum path_trust path_trust_by_mount(const struct ruleset *rules, int fd)
{
	struct statfs fs;
	struct statx st;

	if (fstatfs(fd, &fs) < 0 || fs.f_type == PROC_SUPER_MAGIC)
		return PATH_TRUST_CHANGEABLE;
	/* INSIDE_CHANGES shows, read-only and noexec, files that the agent can change elsewhere. */
	if (rules->options.exec_writable || (fs.f_flags & (ST_RDONLY | ST_NOEXEC)) == ST_RDONLY)
		return PATH_TRUST_FIXED;
	if (statx(fd, "", AT_EMPTY_PATH, STATX_TYPE, &st) == 0 && S_ISDIR(st.stx_mode) &&
	    (st.stx_attributes & STATX_ATTR_MOUNT_ROOT))
		return PATH_TRUST_PASSAGE;
	return PATH_TRUST_CHANGEABLE;
}

void path_trust_set_test(struct ruleset *rules, path_trust_test *test)
{
	rules->path_trust_test = test;
	if (rules->asks)
		rules->asks->path_trust_test = test;
}

struct walk {
	const struct ruleset *rules;
	int fd;
	enum path_trust path_trust;
	struct buf rest;
	unsigned links;
};

static int walk_enter(struct walk *walk, int fd)
{
	if (fd < 0)
		return -errno;
	fd_close(&walk->fd);
	walk->fd = fd;
	walk->path_trust = walk->rules->path_trust_test(walk->rules, fd);
	return walk->path_trust == PATH_TRUST_CHANGEABLE ? -ETXTBSY : 0;
}

static int walk_link(struct walk *walk, int link_fd)
{
	char target[PATH_MAX];
	ssize_t len = readlinkat(link_fd, "", target, sizeof(target));

	if (len <= 0 || (size_t)len == sizeof(target) || ++walk->links > LINKS_MAX)
		return -ELOOP;
	if (walk->rules->path_trust_test(walk->rules, link_fd) != PATH_TRUST_FIXED)
		return -ETXTBSY;

	auto_free char *rest = buf_take(&walk->rest);

	buf_add(&walk->rest, target, (size_t)len);
	buf_add_str(&walk->rest, rest);
	return target[0] == '/' ? walk_enter(walk, open("/", O_PATH | O_CLOEXEC)) : 0;
}

static int walk_step(struct walk *walk)
{
	buf_drop_front(&walk->rest, strspn(walk->rest.data, "/"));
	if (walk->rest.len == 0)
		return 0;

	auto_free char *name = xstrndup(walk->rest.data, strcspn(walk->rest.data, "/"));
	auto_close int fd = openat(walk->fd, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	struct stat st;

	if (fd < 0 || fstat(fd, &st) < 0)
		return walk->path_trust == PATH_TRUST_FIXED ? -errno : -ETXTBSY;
	buf_drop_front(&walk->rest, strlen(name));
	return S_ISLNK(st.st_mode) ? walk_link(walk, fd) : walk_enter(walk, take_fd(&fd));
}

int path_open_fixed(const struct ruleset *rules, int dir_fd, const char *path)
{
	struct walk walk = { .rules = rules, .fd = -1 };

	if (strlen(path) >= PATH_MAX)
		return -ENAMETOOLONG;
	buf_add_str(&walk.rest, path);

	int result =
		walk_enter(&walk, openat(dir_fd, *path == '/' ? "/" : ".", O_PATH | O_CLOEXEC));

	while (result == 0 && walk.rest.len > 0)
		result = walk_step(&walk);
	if (result == 0)
		result = walk.path_trust == PATH_TRUST_FIXED ? take_fd(&walk.fd) : -ETXTBSY;
	fd_close(&walk.fd);
	buf_free(&walk.rest);
	return result;
}

int path_open_workspace(struct ruleset *rules)
{
	auto_close int fd = open(rules->options.workspace, O_PATH | O_DIRECTORY | O_CLOEXEC);
	struct stat st;

	if (fd < 0 || fstat(fd, &st) < 0)
		return -errno;
	if (!rules->real_workspace) {
		auto_free char *real = path_of_fd(fd);

		rules->real_workspace =
			arena_strdup(&rules->arena, real ? real : rules->options.workspace);
		rules->workspace_id = file_id_of(&st);
	}
	return file_id_equal(rules->workspace_id, file_id_of(&st)) ? take_fd(&fd) : -ETXTBSY;
}

int path_open_listed(struct ruleset *rules, const char *path)
{
	const char *below = path_below(path, rules->options.workspace);

	if (!below)
		return path_open_fixed(rules, AT_FDCWD, path);

	auto_close int workspace_fd = path_open_workspace(rules);

	TRY(workspace_fd);
	return path_open_fixed(rules, workspace_fd, below);
}

char *path_of_fd(int fd)
{
	auto_free char *link = xasprintf("/proc/self/fd/%d", fd);
	char path[PATH_MAX];
	ssize_t len = readlink(link, path, sizeof(path));

	return len > 0 && (size_t)len < sizeof(path) ? xstrndup(path, (size_t)len) : NULL;
}

int path_reopen(int fd)
{
	auto_free char *link = xasprintf("/proc/self/fd/%d", fd);
	struct stat st;

	if (fstat(fd, &st) < 0 || !S_ISREG(st.st_mode))
		return -EINVAL;

	int opened = open(link, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

	return opened < 0 ? -errno : opened;
}
