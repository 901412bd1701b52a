/* Whether the host has changed a file too, or has taken the agent's change. */
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/text.h"
#include "git/repository.h"
#include "work/patch/parts.h"
#include "work/state.h"

/* By how much the host's file may have outgrown both versions, and still be compared. */
#define GROWTH_BYTES_MAX (16UL * 1024 * 1024)
#define MERGE_STATUS_MAX 255 /* The number of conflicts, or 255 for binary files. */

/* Leaves content absent where the host has no file or symlink. */
static int read_host(int host_fd, const struct work_file *file, struct work_content *content,
                     struct buf *bytes)
{
	auto_close int dir_fd = work_open_parent(host_fd, file->path, false);
	const char *name = path_name(file->path);
	struct stat st;

	if (dir_fd < 0)
		return dir_fd == -ENOENT || dir_fd == -ENOTDIR || dir_fd == -ELOOP ? 0 : dir_fd;
	if (fstatat(dir_fd, name, &st, AT_SYMLINK_NOFOLLOW) < 0)
		return errno == ENOENT ? 0 : -errno;
	if (S_ISLNK(st.st_mode)) {
		ssize_t len = readlinkat(dir_fd, name, buf_reserve(bytes, PATH_MAX), PATH_MAX);

		TRY(len < 0 ? -errno : 0);
		buf_resize(bytes, (size_t)len);
	} else if (S_ISREG(st.st_mode)) {
		TRY(git_file_read(dir_fd, name,
		                  file->base.size + file->work.size + GROWTH_BYTES_MAX, bytes));
	} else {
		return 0;
	}
	content->mode = st.st_mode;
	work_digest(buf_bytes(bytes), content->digest);
	return 0;
}

static int merges_to_host(const struct patch *patch, const struct work_file *file,
                          const struct buf *host, struct error *err)
{
	int scratch_fd = patch->sandbox.scratch_fd;
	auto_close int fd =
		openat(scratch_fd, "host", O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
	auto_buf struct buf merged = { 0 };
	const struct git_command merge = { .args = GIT_ARGS("merge-file", "-p", "host", "base",
		                                            "work"),
		                           .output = &merged,
		                           .status_max = MERGE_STATUS_MAX };
	int result = fd < 0 ? -errno : fd_write_all(fd, host->data, host->len);

	if (result < 0)
		return error_set(err, -result, "cannot copy %s for git", file->path);
	TRY(work_place(patch->work, &file->base, scratch_fd, "base", err));
	TRY(work_place(patch->work, &file->work, scratch_fd, "work", err));
	result = git_run(&patch->sandbox, &merge, err);
	TRY(result);
	return result == 0 && buf_equal(&merged, host);
}

int patch_compare_host(const struct patch *patch, const struct work_file *file, int host_fd,
                       struct error *err)
{
	struct work_content host = { 0 };
	auto_buf struct buf bytes = { 0 };

	if (read_host(host_fd, file, &host, &bytes) < 0)
		return HOST_CHANGED;
	if (work_same(&host, &file->work))
		return HOST_HAS_TAKEN;
	if (work_same(&host, &file->base))
		return HOST_UNCHANGED;
	if (!S_ISREG(host.mode) || !S_ISREG(file->base.mode) || !S_ISREG(file->work.mode) ||
	    (work_git_mode(&file->work) != work_git_mode(&file->base) &&
	     work_git_mode(&file->work) != work_git_mode(&host)))
		return HOST_CHANGED;

	int taken = merges_to_host(patch, file, &bytes, err);

	TRY(taken);
	return taken ? HOST_HAS_TAKEN : HOST_CHANGED;
}
