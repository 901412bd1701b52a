#include "container/split.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/dir.h"
#include "base/fd.h"
#include "base/text.h"
#include "container/overlay.h"

static int cannot_show(const struct split *part, int errnum, struct error *err)
{
	return error_set(err, errnum, "cannot show %s", part->path);
}

static int copy_symlink(const struct split *part)
{
	char target[PATH_MAX] = "";

	if (readlinkat(part->fd, "", target, sizeof(target) - 1) < 0 ||
	    symlink(target, part->skeleton) < 0)
		return -errno;
	return 0;
}

static int show_file(const struct split *part, bool is_replaced, struct error *err)
{
	auto_close int copy_fd = is_replaced ? open(part->layer, O_PATH | O_CLOEXEC) : -1;

	if ((is_replaced && copy_fd < 0) || mknod(part->skeleton, S_IFREG, 0) < 0)
		return cannot_show(part, errno, err);
	return part->show(part->path, is_replaced ? copy_fd : part->fd, NULL, part->context, err);
}

/* An overlay's top has the mode and times of its top layer. */
static int show_directory(const struct split *part, const struct stat *st, struct error *err)
{
	const struct timespec times[] = { st->st_atim, st->st_mtim };

	if (mkdir(part->skeleton, 0755) < 0 || (mkdir(part->layer, 0700) < 0 && errno != EEXIST) ||
	    chmod(part->layer, (st->st_mode & ALLPERMS) | S_IXUSR) < 0 ||
	    utimensat(AT_FDCWD, part->layer, times, 0) < 0)
		return cannot_show(part, errno, err);
	return part->show(part->path, part->fd, part->layer, part->context, err);
}

/* Sockets, FIFOs and devices are left out, which an overlay would show dead. */
static int show_part(const struct split *part, struct error *err)
{
	struct stat in_layer = { 0 };
	struct stat st;

	lstat(part->layer, &in_layer);
	if (S_ISCHR(in_layer.st_mode) || part->fd < 0 || fstat(part->fd, &st) < 0)
		return 0;
	if (S_ISLNK(st.st_mode))
		return copy_symlink(part) < 0 ? cannot_show(part, errno, err) : 0;
	if (S_ISREG(st.st_mode))
		return show_file(part, S_ISREG(in_layer.st_mode), err);
	if (!S_ISDIR(st.st_mode))
		return 0;
	return overlay_has_mounts(part->path) ? split_directory(part, err)
	                                      : show_directory(part, &st, err);
}

int split_directory(const struct split *split, struct error *err)
{
	auto_strv struct strv names = { 0 };
	int result = dir_list(split->fd, ".", &names);

	if (result < 0 && result != -EACCES)
		return cannot_show(split, -result, err);
	if (mkdir(split->skeleton, 0755) < 0 || (mkdir(split->layer, 0700) < 0 && errno != EEXIST))
		return cannot_show(split, errno, err);
	for (size_t i = 0; i < names.len; i++) {
		const char *name = names.items[i];
		auto_free char *path = xasprintf("%s/%s", split->path, name);
		auto_free char *layer = xasprintf("%s/%s", split->layer, name);
		auto_free char *skeleton = xasprintf("%s/%s", split->skeleton, name);
		auto_close int fd = dir_open(split->fd, name, O_PATH | O_NOFOLLOW, 0);

		die_if_short(-fd);
		TRY(show_part(
			&(struct split){ path, fd, layer, skeleton, split->show, split->context },
			err));
	}
	return 0;
}
