#include "work/apply/checkout.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/sendfile.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/dir.h"
#include "base/fd.h"
#include "base/text.h"

#define JOURNAL_NAME "journal"
#define JOURNAL_BYTES_MAX (1UL << 30)
#define ACCESS_ACL "system.posix_acl_access"
#define CONTAINED (RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS)

static int open_dir(int top_fd, const char *path)
{
	return dir_open(top_fd, path, O_RDONLY | O_DIRECTORY, CONTAINED);
}

/* Within .git if it can be, where neither watchers nor the person's git meet the files. */
static char *staging_dir_of(int top_fd, const char *mount_top)
{
	auto_close int mount_fd = open_dir(top_fd, mount_top);
	auto_close int git_fd =
		dir_open(mount_fd, ".git", O_PATH | O_DIRECTORY, CONTAINED | RESOLVE_NO_XDEV);

	return xasprintf("%s/%s" STAGING_NAME, mount_top, git_fd < 0 ? "" : ".git/");
}

static void remove_staging_dir(int top_fd, const char *path)
{
	auto_close int dir_fd = journal_open_parent(top_fd, path);

	dir_remove(dir_fd, STAGING_NAME); /* What stays is removed by the next checkout. */
}

static int sync_staging_dirs(const struct checkout *checkout, struct error *err)
{
	for (size_t i = 0; i < checkout->staging_dirs.len; i++) {
		auto_close int fd = open_dir(checkout->top_fd, checkout->staging_dirs.items[i]);

		if (fd < 0 || syncfs(fd) < 0)
			return error_set(err, fd < 0 ? -fd : errno, "cannot write to the disk");
	}
	return 0;
}

/* The journal begins with its own inode number, which no copy or clone of the tree can have. */
static int write_journal(const struct checkout *checkout)
{
	auto_close int dir_fd = open_dir(checkout->top_fd, checkout->staging_dirs.items[0]);
	auto_close int fd = dir_open(dir_fd, "next", O_WRONLY, CONTAINED);
	auto_buf struct buf text = { 0 };
	struct stat st;

	TRY(fd);
	if (fstat(fd, &st) < 0)
		return -errno;
	pack_u64(&text, st.st_ino);
	journal_pack(&checkout->journal, &text);
	TRY(fd_write_all(fd, text.data, text.len));
	if (fsync(fd) < 0 || renameat(dir_fd, "next", dir_fd, JOURNAL_NAME) < 0 ||
	    fsync(dir_fd) < 0)
		return -errno;
	return 0;
}

static void add_staging_dirs_of_journal(struct checkout *checkout)
{
	for (size_t i = 0; i < checkout->journal.len; i++) {
		const char *staged = checkout->journal.steps[i].staged;
		auto_free char *dir = xstrndup(staged, (size_t)(path_name(staged) - staged) - 1);

		if (!strv_contains(&checkout->staging_dirs, dir))
			strv_add(&checkout->staging_dirs, dir);
	}
}

static int read_journal(struct checkout *checkout, const char *dir, struct error *err)
{
	auto_free char *path = xasprintf("%s/" JOURNAL_NAME, dir);
	auto_close int fd = dir_open(checkout->top_fd, path, O_RDONLY | O_NONBLOCK, CONTAINED);
	auto_buf struct buf text = { 0 };
	int result = fd < 0 ? fd : fd_read_all(fd, JOURNAL_BYTES_MAX, &text);
	struct reader in = reader_of(text.data, text.len);
	struct stat st;

	if (fd == -ENOENT || fd == -ENOTDIR)
		return 0;
	if (result < 0)
		return error_set(err, -result, "cannot read %s", path);
	if (fstat(fd, &st) == 0 && reader_u64(&in) == st.st_ino &&
	    journal_unpack(&in, &checkout->journal))
		return 0;
	journal_free(&checkout->journal);
	return error_msg(err, "%s was not written in this workspace; look at it, then remove it",
	                 dir);
}

/* It goes before the staged files, without which it would do harm. */
static int remove_journal(const struct checkout *checkout, struct error *err)
{
	auto_close int dir_fd = open_dir(checkout->top_fd, checkout->staging_dirs.items[0]);

	if (dir_fd < 0 || (unlinkat(dir_fd, JOURNAL_NAME, 0) < 0 && errno != ENOENT))
		return error_set(err, dir_fd < 0 ? -dir_fd : errno, "cannot remove the journal");
	fsync(dir_fd);
	return 0;
}

static int roll_back(struct checkout *checkout, struct error *err)
{
	TRY(journal_undo(&checkout->journal, checkout->top_fd, err));
	if (checkout->journal.len > 0)
		TRY(remove_journal(checkout, err));
	for (size_t i = checkout->staging_dirs.len; i-- > 0;)
		remove_staging_dir(checkout->top_fd, checkout->staging_dirs.items[i]);
	journal_free(&checkout->journal);
	strv_free(&checkout->staging_dirs);
	return 0;
}

static char *first_staging_dir(int top_fd)
{
	auto_close int fd = dir_open(top_fd, STAGING_NAME, O_PATH | O_DIRECTORY, CONTAINED);

	return fd < 0 ? staging_dir_of(top_fd, ".") : xstrdup("./" STAGING_NAME);
}

bool checkout_has_begun(const char *top)
{
	auto_close int top_fd = open(top, O_PATH | O_DIRECTORY | O_CLOEXEC);
	auto_free char *dir = first_staging_dir(top_fd);

	return faccessat(top_fd, dir, F_OK, AT_SYMLINK_NOFOLLOW) == 0;
}

bool checkout_is_under_way(const char *top)
{
	auto_close int top_fd = open(top, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	return top_fd >= 0 && flock(top_fd, LOCK_SH | LOCK_NB) < 0 && checkout_has_begun(top);
}

int checkout_resume(int top_fd, struct checkout *ret_checkout, struct error *err)
{
	auto_free char *dir = first_staging_dir(top_fd);
	int result = fd_lock(top_fd, LOCK_EX);

	*ret_checkout = (struct checkout){ .top_fd = top_fd };
	if (result < 0)
		return error_set(err, -result, "cannot lock the workspace");
	TRY(read_journal(ret_checkout, dir, err));
	strv_add(&ret_checkout->staging_dirs, dir);
	add_staging_dirs_of_journal(ret_checkout);
	return 0;
}

static int finish_dead(struct checkout *checkout, struct error *err)
{
	const struct journal *journal = &checkout->journal;

	if (journal->len == 0 || journal_finish(journal, checkout->top_fd) < 0)
		return 0;
	TRY(sync_staging_dirs(checkout, err));
	for (size_t i = 0; i < journal->len; i++)
		if (journal->steps[i].action != JOURNAL_MKDIR)
			strv_add(&checkout->finished, journal->steps[i].path);
	strv_sort_unique(&checkout->finished);
	return checkout_commit(checkout, err);
}

int checkout_lock(int top_fd, struct checkout *ret_checkout, struct error *err)
{
	TRY(checkout_resume(top_fd, ret_checkout, err));
	TRY(finish_dead(ret_checkout, err));
	return roll_back(ret_checkout, err);
}

/* A rename cannot leave its mount. Returns the directory at which the mount of path begins. */
static char *mount_top_of(int top_fd, const char *path)
{
	auto_close int mount_fd = open_dir(top_fd, ".");
	size_t begin = 0;

	for (const char *slash = path; (slash = strchr(slash, '/')); slash++) {
		auto_free char *dir = xstrndup(path + begin, (size_t)(slash - path) - begin);
		auto_close int same_mount_fd =
			dir_open(mount_fd, dir, O_PATH, CONTAINED | RESOLVE_NO_XDEV);

		if (same_mount_fd != -EXDEV)
			continue;

		int next_fd = open_dir(mount_fd, dir);

		fd_close(&mount_fd);
		mount_fd = next_fd;
		begin = (size_t)(slash - path) + 1;
	}
	return begin ? xasprintf("./%.*s", (int)begin - 1, path) : xstrdup(".");
}

static int make_staging_dir(struct checkout *checkout, const char *dir)
{
	auto_close int parent_fd = journal_open_parent(checkout->top_fd, dir);

	TRY(parent_fd);
	TRY(dir_remove(parent_fd, STAGING_NAME));
	if (mkdirat(parent_fd, STAGING_NAME, 0700) < 0)
		return -errno;
	strv_add(&checkout->staging_dirs, dir);

	auto_close int fd = open_dir(parent_fd, STAGING_NAME);

	TRY(fd);
	TRY(file_create(fd, "next", 0600, ""));
	return file_create(fd, ".gitignore", 0644, "*\n");
}

static int add_step(struct checkout *checkout, enum journal_action action, const char *path,
                    struct journal_stamp stamp)
{
	auto_free char *mount_top = mount_top_of(checkout->top_fd, path);
	auto_free char *dir = staging_dir_of(checkout->top_fd, mount_top);

	if (!strv_contains(&checkout->staging_dirs, dir))
		TRY(make_staging_dir(checkout, dir));
	journal_add(&checkout->journal, action, path,
	            xasprintf("%s/%zu", dir, checkout->journal.len), stamp);
	return 0;
}

/* A file that is replaced keeps its group, its ACL, and its mode but for the executable bits. */
static int inherit_rights(int top_fd, const struct checkout_file *file, int fd)
{
	auto_close int old_fd = dir_open(top_fd, file->path, O_RDONLY | O_NONBLOCK, CONTAINED);
	char acl[XATTR_SIZE_MAX];
	struct stat old;

	TRY(old_fd);
	if (fstat(old_fd, &old) < 0)
		return -errno;

	ssize_t acl_len = fgetxattr(old_fd, ACCESS_ACL, acl, sizeof(acl));
	mode_t mode = old.st_mode & 0777;

	if (file->new_mode != file->old_mode)
		mode = file->new_mode & 0100 ? mode | (mode & 0444) >> 2 : mode & 0666;
	if (acl_len > 0 && fsetxattr(fd, ACCESS_ACL, acl, (size_t)acl_len, 0) < 0)
		return -errno;
	if (acl_len <= 0)
		fremovexattr(fd, ACCESS_ACL);
	if (fchown(fd, (uid_t)-1, old.st_gid) < 0) /* Another group gets no more than all have. */
		mode &= 0707 | (mode & 07) << 3;
	return fchmod(fd, mode) < 0 ? -errno : 0;
}

static int write_regular(int top_fd, int dir_fd, const char *name, const struct checkout_file *file,
                         int content_fd)
{
	auto_close int fd = openat(dir_fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
	                           file->new_mode & 0100 ? 0777 : 0666);
	off_t end = file->offset + (off_t)file->size;

	if (fd < 0)
		return -errno;
	for (off_t offset = file->offset; offset < end;) {
		ssize_t done = sendfile(fd, content_fd, &offset, (size_t)(end - offset));

		if (done <= 0)
			return done < 0 ? -errno : -ENODATA;
	}
	if (S_ISREG(file->old_mode))
		TRY(inherit_rights(top_fd, file, fd));
	return close(take_fd(&fd)) < 0 ? -errno : 0;
}

static int write_symlink(int dir_fd, const char *name, const struct checkout_file *file,
                         int content_fd)
{
	char target[PATH_MAX] = "";

	if (file->size >= sizeof(target))
		return -ENAMETOOLONG;
	if (pread(content_fd, target, file->size, file->offset) != (ssize_t)file->size)
		return -ENODATA;
	return symlinkat(target, dir_fd, name) < 0 ? -errno : 0;
}

static int stage_content(struct checkout *checkout, const struct checkout_file *file,
                         int content_fd)
{
	TRY(add_step(checkout, JOURNAL_CREATE, file->path, (struct journal_stamp){ 0 }));

	struct journal_step *step = &checkout->journal.steps[checkout->journal.len - 1];
	auto_close int dir_fd = journal_open_parent(checkout->top_fd, step->staged);
	const char *name = path_name(step->staged);
	struct stat st;

	TRY(dir_fd);
	TRY(S_ISLNK(file->new_mode)
	            ? write_symlink(dir_fd, name, file, content_fd)
	            : write_regular(checkout->top_fd, dir_fd, name, file, content_fd));
	if (fstatat(dir_fd, name, &st, AT_SYMLINK_NOFOLLOW) < 0)
		return -errno;
	step->stamp = journal_stamp_of(&st);
	return 0;
}

static bool is_directory(int top_fd, const char *path)
{
	auto_close int fd = dir_open(top_fd, path, O_PATH | O_DIRECTORY, CONTAINED);

	return fd >= 0;
}

/* previous is the last path that was staged, whose directories are seen to. */
static int stage_creation(struct checkout *checkout, const struct checkout_file *file,
                          const char *previous, int content_fd)
{
	for (const char *slash = file->path; (slash = strchr(slash, '/')); slash++) {
		size_t len = (size_t)(slash - file->path);
		auto_free char *dir = xstrndup(file->path, len);

		if (strncmp(previous, file->path, len + 1) != 0 &&
		    !is_directory(checkout->top_fd, dir))
			TRY(add_step(checkout, JOURNAL_MKDIR, dir, (struct journal_stamp){ 0 }));
	}
	if (file->old_mode || is_directory(checkout->top_fd, file->path))
		TRY(add_step(checkout, JOURNAL_REMOVE, file->path, file->old_stamp));
	return stage_content(checkout, file, content_fd);
}

/* Deletions come first, since they may clear the way for a directory or a file. */
static int stage_files(struct checkout *checkout, const struct checkout_file *files, size_t count,
                       int content_fd, const char **ret_path)
{
	const char *previous = "";

	FOR_EACH(file, files, count) {
		*ret_path = file->path;
		if (!journal_may_change(file->path))
			return -EPERM;
		if (!file->new_mode)
			TRY(add_step(checkout, JOURNAL_REMOVE, file->path, file->old_stamp));
	}
	FOR_EACH(file, files, count) {
		*ret_path = file->path;
		if (!file->new_mode)
			continue;
		TRY(stage_creation(checkout, file, previous, content_fd));
		previous = file->path;
	}
	return 0;
}

int checkout_stage(struct checkout *checkout, const struct checkout_file *files, size_t count,
                   int content_fd, struct error *err)
{
	auto_free char *dir = staging_dir_of(checkout->top_fd, ".");
	const char *path = dir;

	if (count == 0)
		return 0;

	int result = make_staging_dir(checkout, dir);

	if (result == 0)
		result = stage_files(checkout, files, count, content_fd, &path);
	if (result < 0) {
		journal_free(&checkout->journal);
		return error_set(err, -result, "cannot write %s", path);
	}
	TRY(sync_staging_dirs(checkout, err));
	result = write_journal(checkout);
	return result < 0 ? error_set(err, -result, "cannot write in %s", dir) : 0;
}

int checkout_swap(struct checkout *checkout, struct error *err)
{
	TRY(journal_run(&checkout->journal, checkout->top_fd, err));
	return sync_staging_dirs(checkout, err);
}

/* As git does after a deletion. */
static void remove_empty_parents(int top_fd, const char *path)
{
	auto_free char *dir = xstrdup(path);

	for (char *slash; (slash = strrchr(dir, '/'));) {
		*slash = '\0';

		auto_close int parent_fd = journal_open_parent(top_fd, dir);

		if (unlinkat(parent_fd, path_name(dir), AT_REMOVEDIR) < 0)
			return;
	}
}

int checkout_commit(struct checkout *checkout, struct error *err)
{
	if (checkout->journal.len == 0)
		return 0;
	TRY(remove_journal(checkout, err));
	for (size_t i = 0; i < checkout->journal.len; i++)
		if (checkout->journal.steps[i].action == JOURNAL_REMOVE)
			remove_empty_parents(checkout->top_fd, checkout->journal.steps[i].path);
	journal_free(&checkout->journal);
	return 0;
}

int checkout_close(struct checkout *checkout, struct error *err)
{
	int result = roll_back(checkout, err);

	journal_free(&checkout->journal);
	strv_free(&checkout->staging_dirs);
	strv_free(&checkout->finished);
	return result;
}
