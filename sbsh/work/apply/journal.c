#include "work/apply/journal.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <unistd.h>

#include "base/dir.h"
#include "base/fd.h"
#include "base/text.h"

struct journal_stamp journal_stamp_of(const struct stat *st)
{
	return (struct journal_stamp){ st->st_ino, (uint64_t)st->st_size,
		                       (uint64_t)st->st_mtim.tv_sec * 1000000000 +
		                               (uint64_t)st->st_mtim.tv_nsec };
}

bool journal_may_change(const char *path)
{
	static const char *const barred[] = { "", ".", "..", ".git", STAGING_NAME };
	auto_free char *copy = xstrdup(path);
	char *rest = copy;

	for (const char *name; (name = strsep(&rest, "/"));)
		for (size_t i = 0; i < ARRAY_LEN(barred); i++)
			if (strcasecmp(name, barred[i]) == 0)
				return false;
	return true;
}

int journal_open_parent(int top_fd, const char *path)
{
	auto_free char *parent = xasprintf("./%.*s", (int)(path_name(path) - path), path);

	return dir_open(top_fd, parent, O_PATH | O_DIRECTORY,
	                RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS);
}

void journal_add(struct journal *journal, enum journal_action action, const char *path,
                 char *staged, struct journal_stamp stamp)
{
	journal->steps = xreallocarray(journal->steps, journal->len + 1, sizeof(*journal->steps));
	journal->steps[journal->len++] =
		(struct journal_step){ action, xstrdup(path), staged, stamp };
}

void journal_pack(const struct journal *journal, struct buf *out)
{
	for (size_t i = 0; i < journal->len; i++) {
		const struct journal_step *step = &journal->steps[i];

		pack_u32(out, step->action);
		pack_str(out, step->path);
		pack_str(out, step->staged);
		pack_u64(out, step->stamp.inode);
		pack_u64(out, step->stamp.size);
		pack_u64(out, step->stamp.mtime_ns);
	}
}

static bool is_staged_path(const char *path)
{
	auto_free char *dir = xstrndup(path, (size_t)(path_name(path) - path));

	return streq(dir, STAGING_NAME "/") ||
	       (strlen(dir) > strlen(STAGING_NAME "/") &&
	        streq(dir + strlen(dir) - strlen("/" STAGING_NAME "/"), "/" STAGING_NAME "/"));
}

bool journal_unpack(struct reader *in, struct journal *journal)
{
	while (in->left > 0 && !in->bad) {
		uint32_t action = reader_u32(in);
		const char *path = reader_str(in);
		const char *staged = reader_str(in);
		struct journal_stamp stamp;

		stamp.inode = reader_u64(in);
		stamp.size = reader_u64(in);
		stamp.mtime_ns = reader_u64(in);
		if (action >= JOURNAL_ACTION_COUNT || !journal_may_change(path) ||
		    !is_staged_path(staged))
			return false;
		journal_add(journal, action, path, xstrdup(staged), stamp);
	}
	return reader_finish(in);
}

void journal_free(struct journal *journal)
{
	for (size_t i = 0; i < journal->len; i++) {
		free(journal->steps[i].path);
		free(journal->steps[i].staged);
	}
	free(journal->steps);
	*journal = (struct journal){ 0 };
}

/* Never replaces anything. */
static int move(int top_fd, const char *from, const char *to)
{
	auto_close int from_fd = journal_open_parent(top_fd, from);
	auto_close int to_fd = journal_open_parent(top_fd, to);
	struct stat st;

	if (from_fd < 0 || to_fd < 0)
		return from_fd < 0 ? from_fd : to_fd;
	if (renameat2(from_fd, path_name(from), to_fd, path_name(to), RENAME_NOREPLACE) == 0)
		return 0;
	if (errno != EINVAL) /* NFS lacks the flag. */
		return -errno;
	if (fstatat(to_fd, path_name(to), &st, AT_SYMLINK_NOFOLLOW) == 0)
		return -EEXIST;
	return renameat(from_fd, path_name(from), to_fd, path_name(to)) < 0 ? -errno : 0;
}

int journal_check_holds_no_file(int dir_fd, const char *name)
{
	auto_close int fd = dir_open(dir_fd, name, O_RDONLY | O_DIRECTORY, RESOLVE_NO_SYMLINKS);
	auto_strv struct strv names = { 0 };

	if (fd < 0)
		return fd == -ENOTDIR || fd == -ELOOP ? -ENOTEMPTY : fd;
	TRY(dir_list(fd, ".", &names));
	for (size_t i = 0; i < names.len; i++)
		TRY(journal_check_holds_no_file(fd, names.items[i]));
	return 0;
}

/* -ESTALE if path is not the stamped file, or -ENOTEMPTY if it is a directory with files. */
static int check_stamp(int top_fd, const char *path, struct journal_stamp stamp)
{
	auto_close int dir_fd = journal_open_parent(top_fd, path);
	struct stat st;

	TRY(dir_fd);
	if (fstatat(dir_fd, path_name(path), &st, AT_SYMLINK_NOFOLLOW) < 0)
		return -errno;
	if (S_ISDIR(st.st_mode))
		return journal_check_holds_no_file(dir_fd, path_name(path));

	struct journal_stamp now = journal_stamp_of(&st);

	return memcmp(&now, &stamp, sizeof(now)) == 0 ? 0 : -ESTALE;
}

static int make_dir(int top_fd, const char *path)
{
	auto_close int dir_fd = journal_open_parent(top_fd, path);

	TRY(dir_fd);
	return mkdirat(dir_fd, path_name(path), 0777) < 0 ? -errno : 0;
}

static int run_step(const struct journal_step *step, int top_fd)
{
	if (step->action == JOURNAL_MKDIR)
		return make_dir(top_fd, step->path);
	if (step->action == JOURNAL_CREATE)
		return move(top_fd, step->staged, step->path);
	TRY(move(top_fd, step->path, step->staged));
	/* After the move, when no editor can find the file any more. */
	return check_stamp(top_fd, step->staged, step->stamp);
}

int journal_run(const struct journal *journal, int top_fd, struct error *err)
{
	for (size_t i = 0; i < journal->len; i++) {
		const struct journal_step *step = &journal->steps[i];
		int result = run_step(step, top_fd);

		if (result == -ESTALE)
			return error_msg(err, "%s was edited meanwhile; try again", step->path);
		if (result < 0)
			return error_set(err, -result, "cannot change %s", step->path);
	}
	return 0;
}

static int finish_step(const struct journal_step *step, int top_fd)
{
	if (step->action == JOURNAL_MKDIR) {
		int result = make_dir(top_fd, step->path);

		return result == -EEXIST ? 0 : result;
	}

	int staged = check_stamp(top_fd, step->staged, step->stamp);

	if (step->action == JOURNAL_REMOVE)
		return staged == -ENOENT ? run_step(step, top_fd) : staged;
	if (staged == -ENOENT)
		return 0;
	TRY(staged);
	return run_step(step, top_fd);
}

int journal_finish(const struct journal *journal, int top_fd)
{
	for (size_t i = 0; i < journal->len; i++)
		TRY(finish_step(&journal->steps[i], top_fd));
	return 0;
}

/* A new file goes back too, so that an undo that is killed can still be finished either way. */
static int undo_step(const struct journal_step *step, int top_fd)
{
	if (step->action == JOURNAL_REMOVE)
		return move(top_fd, step->staged, step->path);
	if (step->action == JOURNAL_CREATE) {
		TRY(check_stamp(top_fd, step->path, step->stamp));
		return move(top_fd, step->path, step->staged);
	}

	auto_close int dir_fd = journal_open_parent(top_fd, step->path);

	TRY(dir_fd);
	return unlinkat(dir_fd, path_name(step->path), AT_REMOVEDIR) < 0 ? -errno : 0;
}

/* Whether the failure says that the step was never taken, or that newer work lies in its place. */
static bool leaves_nothing_to_undo(int errnum)
{
	return errnum == ENOENT || errnum == ENOTDIR || errnum == EISDIR || errnum == ELOOP ||
	       errnum == EEXIST || errnum == ENOTEMPTY || errnum == ESTALE;
}

int journal_undo(const struct journal *journal, int top_fd, struct error *err)
{
	for (size_t i = journal->len; i-- > 0;) {
		const struct journal_step *step = &journal->steps[i];
		int result = undo_step(step, top_fd);

		if (result < 0 && !leaves_nothing_to_undo(-result))
			return error_set(err, -result, "cannot put back %s, which is in %s",
			                 step->path, step->staged);
	}
	return 0;
}
