#include "container/hide.h"

#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <linux/openat2.h>
#include <sys/fsuid.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/dir.h"
#include "base/fd.h"
#include "base/text.h"

#define WILDCARDS "*?[\\"

struct layer {
	const char *source;
	int source_fd;
	int shown_fd;
	int fd;
	struct strv dirs;     /* Made in the layer, parents first. */
	struct strv *outside; /* If not NULL, gains the globs that a symlink takes out of source. */
};

void hide_add(struct strv *globs, const char *path, const char *glob)
{
	struct buf text = { 0 };

	for (; *path; path++) {
		if (strchr(WILDCARDS, *path))
			buf_add_char(&text, '\\');
		buf_add_char(&text, *path);
	}
	buf_add_str(&text, glob);
	strv_push(globs, buf_take(&text));
}

void hide_add_relative(struct strv *globs, const char *path, const struct strv *relative)
{
	for (size_t i = 0; i < relative->len; i++) {
		auto_free char *glob = xasprintf("/%s", relative->items[i]);

		hide_add(globs, path, glob);
	}
}

/* Copies the first component of *path and steps past it. */
static char *take_component(const char **path)
{
	const char *start = *path + strspn(*path, "/");
	size_t len = strcspn(start, "/");

	*path = start + len + strspn(start + len, "/");
	return xstrndup(start, len);
}

/* What is left of glob below path: "" if it covers path, NULL if it leads elsewhere. */
static const char *glob_below(const char *glob, const char *path)
{
	while (*glob && *path) {
		auto_free char *pattern = take_component(&glob);
		auto_free char *name = take_component(&path);

		if (fnmatch(pattern, name, 0) != 0)
			return NULL;
	}
	return glob;
}

void hide_list_below(const struct strv *globs, const char *path, struct strv *relative)
{
	for (size_t i = 0; i < globs->len; i++) {
		const char *rest = glob_below(globs->items[i], path);

		if (rest && *rest)
			strv_add(relative, rest);
	}
}

bool hide_covers(const struct strv *globs, const char *path)
{
	for (size_t i = 0; i < globs->len; i++) {
		const char *rest = glob_below(globs->items[i], path);

		if (rest && !*rest)
			return true;
	}
	return false;
}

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

/* Collects paths, to be sorted so that a hidden directory comes before what it holds. */
static int find(const struct layer *layer, const char *dir, const char *glob, struct strv *found);

/* Whether an error means that the agent, too, would find nothing there. */
static bool is_dead_end(int errnum)
{
	return errnum == ENOENT || errnum == ENOTDIR || errnum == ELOOP || errnum == EACCES ||
	       errnum == ENAMETOOLONG;
}

/* Goes on in the directory that path really is: a symlink must stay a symlink in the overlay. */
static int descend(const struct layer *layer, const char *path, const char *glob,
                   struct strv *found)
{
	auto_close int fd =
		dir_open(layer->source_fd, path, O_PATH | O_DIRECTORY, RESOLVE_NO_MAGICLINKS);
	char real[PATH_MAX] = "";

	if (fd < 0)
		return is_dead_end(-fd) ? 0 : fd;

	auto_free char *link = xasprintf("/proc/self/fd/%d", fd);

	if (readlink(link, real, sizeof(real) - 1) < 0)
		return -errno;

	const char *inside = path_below(real, layer->source);

	if (!inside) {
		auto_free char *rest = xasprintf("/%s", glob);

		if (layer->outside)
			hide_add(layer->outside, real, rest);
		return 0;
	}

	auto_free char *dir = xasprintf("%s%s", inside, *inside ? "/" : "");

	return find(layer, dir, glob, found);
}

static int visit(const struct layer *layer, const char *dir, const char *name, const char *glob,
                 struct strv *found)
{
	auto_free char *path = xasprintf("%s%s", dir, name);

	if (*glob)
		return descend(layer, path, glob, found);
	strv_add(found, path);
	return 0;
}

static int visit_matches(const struct layer *layer, const char *dir, const char *pattern,
                         const char *glob, struct strv *found)
{
	const char *path = *dir ? dir : ".";
	int fd = openat(layer->source_fd, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	int result = 0;

	/* In a directory that can be entered but not listed, the agent could guess a name. */
	if (fd < 0)
		return errno == EACCES && faccessat(layer->source_fd, path, X_OK, 0) < 0 ? 0
		                                                                         : -errno;

	DIR *entries = fdopendir(fd);

	if (!entries)
		out_of_memory();
	for (struct dirent *entry; result == 0 && (errno = 0, entry = readdir(entries));) {
		const char *name = entry->d_name;

		if (streq(name, ".") || streq(name, "..") || (*glob && entry->d_type == DT_REG))
			continue;
		if (fnmatch(pattern, name, 0) == 0)
			result = visit(layer, dir, name, glob, found);
	}
	if (result == 0)
		result = -errno;
	closedir(entries);
	return result;
}

static int find(const struct layer *layer, const char *dir, const char *glob, struct strv *found)
{
	auto_free char *pattern = take_component(&glob);

	if (strpbrk(pattern, WILDCARDS))
		return visit_matches(layer, dir, pattern, glob, found);
	/* Even if it is absent now: the host may create it while the command runs. */
	return visit(layer, dir, pattern, glob, found);
}

void hide_follow_links(struct strv *globs, const char *source, int source_fd)
{
	struct layer layer = { .source = source, .source_fd = source_fd, .outside = globs };
	auto_strv struct strv relative = { 0 };
	auto_strv struct strv found = { 0 };

	hide_list_below(globs, source, &relative);
	for (size_t i = 0; i < relative.len; i++)
		die_if_short(-find(&layer, "", relative.items[i], &found));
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
		return is_dead_end(errno) ? 0 : -errno;

	const struct timespec times[] = { st.st_atim, st.st_mtim };

	/* The owner must be able to search it, or the whiteouts could not be looked up. */
	if (fchmodat(layer->fd, path, (st.st_mode & ALLPERMS) | S_IXUSR, 0) < 0 ||
	    utimensat(layer->fd, path, times, 0) < 0)
		return -errno;
	/* That call changes nothing, and tells whose rights files are met with. */
	return setfsuid((uid_t)-1) == 0 ? copy_rights(layer, path, &st) : 0;
}

int hide_find(const struct strv *globs, const char *source, int source_fd, struct strv *found,
              struct error *err)
{
	const struct layer layer = { .source = source, .source_fd = source_fd };

	for (size_t i = 0; i < globs->len; i++) {
		const char *rest = glob_below(globs->items[i], source);
		int result = rest && *rest ? find(&layer, "", rest, found) : 0;

		if (result < 0)
			return error_set(err, -result, "cannot hide %s", globs->items[i]);
	}
	strv_sort_unique(found);
	return 0;
}

int hide_fill_layer(const struct strv *globs, const char *source, int source_fd, int shown_fd,
                    int layer_fd, struct error *err)
{
	struct layer layer = { source, source_fd, shown_fd, layer_fd, { 0 }, NULL };
	auto_strv struct strv found = { 0 };
	int result = hide_find(globs, source, source_fd, &found, err);

	if (result < 0)
		return result;
	strv_add(&layer.dirs, ".");
	for (size_t i = 0; i < found.len && result == 0; i++)
		result = white_out(&layer, found.items[i]);
	for (size_t i = 0; i < layer.dirs.len && result == 0; i++)
		result = copy_looks(&layer, layer.dirs.items[i]);
	strv_free(&layer.dirs);
	return result < 0 ? error_set(err, -result, "cannot hide files of %s", source) : 0;
}
