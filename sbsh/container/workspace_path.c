#include "container/workspace_path.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/text.h"

#define LINKS_MAX 40

struct walk {
	int fd;
	struct buf rest;
	unsigned links;
};

static int follow_link(struct walk *walk, int link_fd)
{
	char target[PATH_MAX];
	ssize_t len = readlinkat(link_fd, "", target, sizeof(target));

	if (len <= 0 || ++walk->links > LINKS_MAX)
		return -ELOOP;

	auto_free char *rest = buf_take(&walk->rest);

	buf_printf(&walk->rest, "%.*s%s", (int)len, target, rest);
	return 0;
}

static int take_step(struct walk *walk, uid_t owner, bool is_first)
{
	const char *rest = buf_str(&walk->rest);
	size_t skip = strspn(rest, "/");
	size_t len = is_first && skip ? 0 : strcspn(rest + skip, "/");
	auto_free char *name = len ? xstrndup(rest + skip, len) : xstrdup(is_first ? "/" : ".");
	auto_close int fd = openat(walk->fd, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	struct stat st;

	if (fd < 0 || fstat(fd, &st) < 0)
		return -errno;
	buf_drop_front(&walk->rest, skip + len);
	if (S_ISLNK(st.st_mode))
		return st.st_uid == 0 || st.st_uid == owner ? follow_link(walk, fd) : -EPERM;
	fd_close(&walk->fd);
	walk->fd = take_fd(&fd);
	return 0;
}

static bool leads_straight(const char *spelled, const struct stat *dir)
{
	struct walk walk = { .fd = -1 };
	unsigned followed = UINT_MAX;
	struct stat st;
	int result = 0;

	buf_add_str(&walk.rest, spelled);
	while (result == 0 && walk.rest.len > 0) {
		bool is_first = followed != walk.links;

		followed = walk.links;
		result = take_step(&walk, dir->st_uid, is_first);
	}

	bool arrived = result == 0 && fstat(walk.fd, &st) == 0 && st.st_dev == dir->st_dev &&
	               st.st_ino == dir->st_ino;

	fd_close(&walk.fd);
	buf_free(&walk.rest);
	return arrived;
}

int workspace_path_resolve(const char *spelled, uid_t uid, char **ret_path, struct error *err)
{
	auto_free char *path = realpath(spelled, NULL);
	struct stat dir;

	if (!path || stat(path, &dir) < 0) {
		int result = error_set(err, errno, "cannot open the workspace %s", spelled);

		error_advise(err, "name a directory that exists, with `workspace` or --dir");
		return result;
	}
	if (dir.st_uid != uid && !streq(path, spelled) && !leads_straight(spelled, &dir))
		return error_msg(err,
		                 "%s leads to the workspace by a symlink of neither root nor the "
		                 "workspace's owner; give `workspace` the real path",
		                 spelled);
	*ret_path = take_ptr(&path);
	return 0;
}
