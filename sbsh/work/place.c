/* Writes saved contents out as files. */
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/aside.h"
#include "base/dir.h"
#include "base/fd.h"
#include "base/text.h"
#include "work/work.h"

int work_open_parent(int top_fd, const char *path, bool make)
{
	const int flags = O_PATH | O_DIRECTORY;
	auto_close int fd = dir_open(top_fd, ".", flags, 0);

	for (const char *slash; fd >= 0 && (slash = strchr(path, '/')); path = slash + 1) {
		auto_free char *name = xstrndup(path, (size_t)(slash - path));
		auto_close int parent = take_fd(&fd);

		fd = dir_open(parent, name, flags, RESOLVE_NO_SYMLINKS | RESOLVE_BENEATH);
		if (fd != -ENOENT || !make)
			continue;
		if (mkdirat(parent, name, 0777) < 0)
			return -errno;
		fd = dir_open(parent, name, flags, RESOLVE_NO_SYMLINKS | RESOLVE_BENEATH);
	}
	return take_fd(&fd);
}

static int write_link(const struct work *work, const struct work_content *content, int dir_fd,
                      const char *name, struct error *err)
{
	auto_buf struct buf target = { 0 };

	TRY(work_read(work, content, &target, err));
	return symlinkat(buf_str(&target), dir_fd, name) < 0
	               ? error_set(err, errno, "cannot make a symlink")
	               : 0;
}

static int write_file(const struct work *work, const struct work_content *content, int dir_fd,
                      const char *name, struct error *err)
{
	auto_close int fd = openat(dir_fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	if (fd < 0 || fchmod(fd, content->mode & ACCESSPERMS) < 0)
		return error_set(err, errno, "cannot make a file");
	return work_copy(work, content, fd, err);
}

int work_place(const struct work *work, const struct work_content *content, int top_fd,
               const char *path, struct error *err)
{
	auto_close int dir_fd = work_open_parent(top_fd, path, true);
	auto_free char *aside = aside_name();

	if (dir_fd < 0)
		return error_set(err, -dir_fd, "cannot make the directory of %s", path);

	int result = (S_ISLNK(content->mode) ? write_link : write_file)(work, content, dir_fd,
	                                                                aside, err);

	if (result == 0 && renameat(dir_fd, aside, dir_fd, path_name(path)) < 0)
		result = error_set(err, errno, "cannot replace %s", path);
	if (result < 0)
		unlinkat(dir_fd, aside, 0);
	return result;
}

/* Loose objects and packs. Above all, not info/alternates. */
static bool is_object(const char *path)
{
	if (text_after(path, "pack/pack-"))
		return !strchr(path + strlen("pack/"), '/');
	return strspn(path, "0123456789abcdef") == 2 && path[2] == '/' &&
	       !path[3 + strspn(path + 3, "0123456789abcdef")];
}

int work_export_objects(const struct work *work, const char *git_dir, int objects_fd,
                        struct error *err)
{
	auto_free char *prefix = xasprintf("%s/objects/", git_dir);

	FOR_EACH(file, work->files, work->file_count) {
		const char *path = text_after(file->path, prefix);

		if (path && file->kind == WORK_GIT && S_ISREG(file->work.mode) && is_object(path))
			TRY(work_place(work, &file->work, objects_fd, path, err));
	}
	return 0;
}
