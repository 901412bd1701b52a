#include "container/hide/layer.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/text.h"

struct layer {
	int source_fd;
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

/* An overlay shows the top layer's file or directory in place of the real one: make them alike. */
static int copy_looks(const struct layer *layer, const char *path)
{
	struct stat st;

	if (fstatat(layer->source_fd, path, &st, 0) < 0)
		return hide_is_dead_end(errno) ? 0 : -errno;

	const struct timespec times[] = { st.st_atim, st.st_mtim };

	/* The owner must be able to search it, or the whiteouts could not be looked up. */
	mode_t mode = S_ISDIR(st.st_mode) ? (st.st_mode & ALLPERMS) | S_IXUSR
	                                  : (st.st_mode & ACCESSPERMS) | S_IRUSR;

	if (fchmodat(layer->fd, path, mode, 0) < 0 || utimensat(layer->fd, path, times, 0) < 0)
		return -errno;
	return 0;
}

/* A file that is hidden, or lies in a hidden directory, needs no replacement. */
static int put_file(struct layer *layer, const char *path, struct bytes content)
{
	auto_free char *dir = xstrndup(path, (size_t)(path_name(path) - path));
	int result = make_dirs(layer, dir);
	auto_close int fd = -1;

	if (result == 0 &&
	    (fd = openat(layer->fd, path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600)) < 0)
		result = -errno;
	if (result < 0)
		return result == -EEXIST || result == -ENOTDIR ? 0 : result;
	TRY(fd_write_all(fd, content.data, content.len));
	return copy_looks(layer, path);
}

static int fill(struct layer *layer, const struct hide_layer_spec *spec, const struct strv *hidden,
                const struct git_view *git)
{
	struct stat st;

	strv_add(&layer->dirs, ".");
	for (size_t i = 0; i < hidden->len; i++)
		TRY(white_out(layer, hidden->items[i]));
	if (spec->still_hidden && fstatat(spec->source_fd, ".git", &st, AT_SYMLINK_NOFOLLOW) == 0 &&
	    S_ISDIR(st.st_mode))
		TRY(make_dirs(layer, ".git/"));
	for (size_t i = 0; i < git->paths.len; i++)
		TRY(put_file(layer, git->paths.items[i], git->contents[i]));
	for (size_t i = 0; i < layer->dirs.len; i++)
		TRY(copy_looks(layer, layer->dirs.items[i]));
	return 0;
}

int hide_layer_make(const struct hide_layer_spec *spec, const char *path, struct git_view *git,
                    struct error *err)
{
	auto_close int fd = mkdir(path, 0700) < 0 ? -1 : open(path, O_PATH | O_CLOEXEC);
	auto_strv struct strv hidden = { 0 };
	auto_strv struct strv repositories = { 0 };
	const struct git_view_spec git_spec = { spec->hide, spec->source, spec->source_fd, &hidden,
		                                &repositories };

	if (fd < 0)
		return error_set(err, errno, "cannot make a layer for %s", spec->source);
	TRY(hide_find_with_repositories(spec->hide, spec->source, spec->source_fd, &hidden,
	                                &repositories, err));
	for (size_t i = 0; spec->still_hidden && i < spec->still_hidden->len; i++)
		strv_add(&hidden, spec->still_hidden->items[i]);
	strv_sort_unique(&hidden);
	TRY(git_view_plan(&git_spec, git, err));

	struct layer layer = { .source_fd = spec->source_fd, .fd = fd };
	int result = fill(&layer, spec, &hidden, git);

	strv_free(&layer.dirs);
	if (result < 0)
		return error_set(err, -result, "cannot hide files of %s", spec->source);
	return take_fd(&fd);
}
