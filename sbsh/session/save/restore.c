/* Puts saved work back into a view. */
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/dir.h"
#include "base/fd.h"
#include "base/text.h"
#include "session/save/locate.h"

struct restore {
	const struct work *work;
	struct mirror *mirror;
	struct error *err;
};

/* A saved file's place in the view. */
struct target {
	char *absolute;
	int top_fd;
	const char *path; /* From top_fd. */
};

static void target_free(struct target *target)
{
	free(target->absolute);
	fd_close(&target->top_fd);
}

#define auto_target __attribute__((cleanup(target_free)))

static int set_base(const struct restore *self, const struct work_file *file)
{
	auto_free char *absolute = locate_absolute(self->work->workspace, file->path);
	auto_buf struct buf bytes = { 0 };

	TRY(work_read(self->work, &file->base, &bytes, self->err));
	return mirror_set_base(self->mirror, absolute, file->base.mode, buf_bytes(&bytes),
	                       self->err);
}

/* What the host has made since in the way of the agent's file is no deletion of the agent's. */
static int disown(const struct restore *self, int dir_fd, const char *absolute)
{
	auto_close int fd =
		dir_open(dir_fd, path_name(absolute), O_PATH | O_DIRECTORY | O_NOFOLLOW, 0);
	auto_strv struct strv names = { 0 };

	if (fd < 0)
		return mirror_set_base(self->mirror, absolute, 0, (struct bytes){ "", 0 },
		                       self->err);
	dir_list(fd, ".", &names);
	for (size_t i = 0; i < names.len; i++) {
		auto_free char *below = xasprintf("%s/%s", absolute, names.items[i]);

		TRY(disown(self, fd, below));
	}
	return 0;
}

static int clear_way(const struct restore *self, const char *absolute)
{
	auto_close int dir_fd = -1;
	auto_free char *obstacle = mirror_find_obstacle(self->mirror, absolute, &dir_fd);

	if (!obstacle)
		return 0;
	TRY(disown(self, dir_fd, obstacle));

	int result = dir_remove(dir_fd, path_name(obstacle));

	return result < 0 ? error_set(self->err, -result, "cannot replace %s", obstacle) : 0;
}

/* Like git, it removes the directories that this leaves empty. */
static int remove_file(const struct restore *self, const struct work_file *file,
                       const struct target *target)
{
	auto_free char *path = xstrdup(target->path);

	for (int flags = 0;; flags = AT_REMOVEDIR) {
		auto_close int dir_fd = work_open_parent(target->top_fd, path, false);
		char *slash = strrchr(path, '/');

		if (dir_fd < 0)
			return 0;
		if (unlinkat(dir_fd, path_name(path), flags) < 0)
			return flags || errno == ENOENT || errno == EISDIR
			               ? 0
			               : error_set(self->err, errno, "cannot remove %s", path);
		if (!slash || file->kind == WORK_GIT)
			return 0;
		*slash = '\0';
	}
}

/* Empty directories are not saved, and without these two git knows no repository. */
static void complete_git_dir(const struct target *target)
{
	auto_close int fd = work_open_parent(target->top_fd, target->path, false);

	if (fd >= 0 && faccessat(fd, "HEAD", F_OK, AT_SYMLINK_NOFOLLOW) == 0) {
		mkdirat(fd, "refs", 0777);
		mkdirat(fd, "objects", 0777);
	}
}

/* A git directory that the policy no longer shows is passed over. */
static int restore_file(const struct restore *self, const struct work_file *file)
{
	auto_target struct target target = { .absolute = locate_absolute(self->work->workspace,
		                                                         file->path) };

	target.top_fd = locate_open_top(self->mirror, target.absolute, &target.path);
	if (target.top_fd == -ENOENT && file->path[0] == '/')
		return 0;
	if (target.top_fd < 0)
		return error_set(self->err, -target.top_fd, "cannot restore %s", target.absolute);
	if (file->work.mode)
		TRY(clear_way(self, target.absolute));
	TRY(set_base(self, file));
	if (!file->work.mode)
		return remove_file(self, file, &target);
	TRY(work_place(self->work, &file->work, target.top_fd, target.path, self->err));
	if (file->kind == WORK_GIT && streq(path_name(file->path), "config"))
		complete_git_dir(&target);
	return 0;
}

/* Deletions come first, as they make room. */
int save_restore(const struct work *work, struct mirror *mirror, struct error *err)
{
	const struct restore self = { work, mirror, err };

	TRY(work_verify(work, err));
	FOR_EACH(file, work->files, work->file_count)
		if (file->kind != WORK_PRIVATE && !file->work.mode)
			TRY(restore_file(&self, file));
	FOR_EACH(file, work->files, work->file_count)
		if (file->kind != WORK_PRIVATE && file->work.mode)
			TRY(restore_file(&self, file));
	return mirror_finish_restore(mirror, err);
}

static bool has_applied(int dir_fd)
{
	auto_work struct work work = WORK_NONE;
	struct error ignored;

	if (work_open(dir_fd, &work, &ignored) < 0)
		return false;
	for (size_t i = 0; i < work.file_count; i++)
		if (work.files[i].is_applied)
			return true;
	return false;
}

/* The lock may be held by a long save, so it is taken only when there is something to adopt. */
int save_adopt_applied(int dir_fd, struct mirror *mirror, struct error *err)
{
	auto_work struct work work = WORK_NONE;
	const struct restore self = { &work, mirror, err };

	if (!has_applied(dir_fd))
		return 0;
	TRY(work_edit(dir_fd, &work, err));
	for (size_t i = 0; i < work.file_count; i++) {
		if (work.files[i].is_applied)
			TRY(set_base(&self, &work.files[i]));
		work.files[i].is_applied = false;
	}
	return work_commit(&work, err);
}
