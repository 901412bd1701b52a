#include "container/hide_layer.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/fsuid.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/text.h"
#include "container/hide.h"

struct layer {
	int shown_fd;
	int fd;
	struct strv dirs; /* Made in the layer, parents first. */
};

/* Makes each directory of dir, a relative path that is empty or ends in a slash. */
static int make_dirs(struct layer *layer, const char *dir)
{
	for (const char *slash = dir; (slash = strchr(slash, '/')); slash++) {
		auto_free char *path = xstrndup(dir, (size_t)(slash - dir));

		if (mkdirat(layer->fd, path, 0700) == 0)
			strv_add(&layer->dirs, path);
		else if (errno != EEXIST)
			return -errno;
	}
	return 0;
}

static int white_out(struct layer *layer, const char *path)
{
	auto_free char *dir = xstrndup(path, (size_t)(path_name(path) - path));
	int result = make_dirs(layer, dir);

	if (result == 0 && mknodat(layer->fd, path, S_IFCHR, 0) < 0)
		result = -errno;
	/* A whiteout stands there, or on the way there, already. */
	return result == -EEXIST || result == -ENOTDIR ? 0 : result;
}

/* Root's overlay reads with root's rights, so this directory is all that guards the real one. */
static int copy_rights(const struct layer *layer, const char *path, const struct stat *st)
{
	auto_free char *from = xasprintf("/proc/self/fd/%d/%s", layer->shown_fd, path);
	auto_free char *to = xasprintf("/proc/self/fd/%d/%s", layer->fd, path);
	auto_free char *acl = xmalloc(XATTR_SIZE_MAX);
	ssize_t len = getxattr(from, ACL_ATTRIBUTE, acl, XATTR_SIZE_MAX);

	if (len < 0 && errno != ENODATA && errno != EOPNOTSUPP)
		return -errno;
	if (chown(to, st->st_uid, st->st_gid) < 0 ||
	    (len > 0 && setxattr(to, ACL_ATTRIBUTE, acl, (size_t)len, 0) < 0))
		return -errno;
	return 0;
}

/* An overlay shows the top layer's directory in place of the real one, so make them look alike. */
static int copy_looks(const struct layer *layer, const char *path)
{
	struct stat st;

	if (fstatat(layer->shown_fd, path, &st, 0) < 0)
		return hide_is_dead_end(errno) ? 0 : -errno;

	const struct timespec times[] = { st.st_atim, st.st_mtim };

	/* The owner must be able to search it, or the whiteouts could not be looked up. */
	if (fchmodat(layer->fd, path, (st.st_mode & ALLPERMS) | S_IXUSR, 0) < 0 ||
	    utimensat(layer->fd, path, times, 0) < 0)
		return -errno;
	/* That call changes nothing, and tells whose rights files are met with. */
	return setfsuid((uid_t)-1) == 0 ? copy_rights(layer, path, &st) : 0;
}

int hide_fill_layer(const struct strv *paths, const char *source, int shown_fd, int layer_fd,
                    struct error *err)
{
	struct layer layer = { .shown_fd = shown_fd, .fd = layer_fd };
	int result = 0;

	strv_add(&layer.dirs, ".");
	for (size_t i = 0; i < paths->len && result == 0; i++)
		result = white_out(&layer, paths->items[i]);
	for (size_t i = 0; i < layer.dirs.len && result == 0; i++)
		result = copy_looks(&layer, layer.dirs.items[i]);
	strv_free(&layer.dirs);
	return result < 0 ? error_set(err, -result, "cannot hide files of %s", source) : 0;
}
