#include "container/hide/update.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/dir.h"
#include "base/fd.h"
#include "base/text.h"
#include "container/hide/hide.h"

/* The agent may be putting a symlink in the place of any directory. */
static int open_below(int top_fd, const char *path, int flags)
{
	return dir_open(top_fd, *path ? path : ".", O_PATH | flags,
	                RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS);
}

static int stat_below(int top_fd, const char *path, struct stat *ret_st)
{
	auto_close int fd = open_below(top_fd, path, O_NOFOLLOW);

	TRY(fd);
	return fstat(fd, ret_st) < 0 ? -errno : 0;
}

static int unlink_below(int top_fd, const char *path, int flags)
{
	auto_free char *dir = xstrndup(path, (size_t)(path_name(path) - path));
	auto_close int fd = open_below(top_fd, dir, O_DIRECTORY);

	TRY(fd);
	return unlinkat(fd, path_name(path), flags) < 0 ? -errno : 0;
}

static bool is_whiteout(const struct stat *st)
{
	return S_ISCHR(st->st_mode) && st->st_rdev == 0;
}

int hide_layer_list(int layer_fd, const char *dir, struct strv *hidden, struct strv *replaced)
{
	auto_strv struct strv names = { 0 };
	struct stat st;

	TRY(dir_list(layer_fd, *dir ? dir : ".", &names));
	for (size_t i = 0; i < names.len; i++) {
		auto_free char *path = xasprintf("%s%s", dir, names.items[i]);
		auto_free char *inner = xasprintf("%s/", path);

		if (fstatat(layer_fd, path, &st, AT_SYMLINK_NOFOLLOW) < 0)
			return -errno;
		if (S_ISDIR(st.st_mode))
			TRY(hide_layer_list(layer_fd, inner, hidden, replaced));
		else
			strv_add(is_whiteout(&st) ? hidden : replaced, path);
	}
	return 0;
}

/* Moves the shortest part of path that the mounted layer lacks, so no directory is seen unfinished.
 */
static int move_in(struct hide_update *update, int fresh_fd, const char *path)
{
	for (const char *end = strchrnul(path, '/');; end = strchrnul(end + 1, '/')) {
		auto_free char *part = xstrndup(path, (size_t)(end - path));
		struct stat mounted;
		struct stat fresh;
		bool exists = fstatat(update->hiding_fd, part, &mounted, AT_SYMLINK_NOFOLLOW) == 0;

		/* It is missing if it has been moved for an earlier path. */
		if (fstatat(fresh_fd, part, &fresh, AT_SYMLINK_NOFOLLOW) < 0)
			return errno == ENOENT ? 0 : -errno;
		if (exists && is_whiteout(&mounted))
			return 0;
		if (exists && S_ISDIR(mounted.st_mode) && *end)
			continue;

		bool displaces = exists && S_ISDIR(mounted.st_mode);

		update->displaced_dir |= displaces;
		if (exists && S_ISDIR(fresh.st_mode))
			unlinkat(update->hiding_fd, part, 0);
		return renameat2(fresh_fd, part, update->hiding_fd, part,
		                 displaces ? RENAME_EXCHANGE : 0) < 0
		               ? -errno
		               : 0;
	}
}

/*
 * They are not deleted: one that a command has in use goes on showing the host's directory under
 * its old name, and needs its whiteouts. dir is empty or ends in a slash.
 */
static int move_out_gone(struct hide_update *update, int fresh_fd, const char *dir)
{
	auto_strv struct strv names = { 0 };
	struct stat st;

	TRY(dir_list(update->hiding_fd, *dir ? dir : ".", &names));
	for (size_t i = 0; i < names.len; i++) {
		auto_free char *path = xasprintf("%s%s", dir, names.items[i]);
		auto_free char *inner = xasprintf("%s/", path);

		if (fstatat(update->hiding_fd, path, &st, AT_SYMLINK_NOFOLLOW) < 0)
			return -errno;
		if (!S_ISDIR(st.st_mode))
			continue;

		auto_free char *aside = xasprintf(".sbsh-gone.%ju", (uintmax_t)st.st_ino);
		int result = stat_below(update->source_fd, path, &st);

		if (result == 0 ? S_ISDIR(st.st_mode) : result != -ENOENT)
			TRY(move_out_gone(update, fresh_fd, inner));
		else if (renameat(update->hiding_fd, path, fresh_fd, aside) < 0)
			return -errno;
		else
			update->displaced_dir = true;
	}
	return 0;
}

static int merge(struct hide_update *update, int fresh_fd)
{
	auto_strv struct strv was_hidden = { 0 };
	auto_strv struct strv was_replaced = { 0 };

	TRY(update->view_fd);
	TRY(update->upper_fd);
	TRY(hide_layer_list(fresh_fd, "", &update->hidden, &update->replaced));
	TRY(move_out_gone(update, fresh_fd, ""));
	for (size_t i = 0; i < update->hidden.len; i++)
		TRY(move_in(update, fresh_fd, update->hidden.items[i]));
	for (size_t i = 0; i < update->replaced.len; i++)
		TRY(move_in(update, fresh_fd, update->replaced.items[i]));
	TRY(hide_layer_list(update->hiding_fd, "", &was_hidden, &was_replaced));
	for (size_t i = 0; i < was_replaced.len; i++)
		if (!strv_contains(&update->replaced, was_replaced.items[i]))
			TRY(unlink_below(update->hiding_fd, was_replaced.items[i], 0));
	return 0;
}

static int explain(int result, struct error *err)
{
	return result < 0 ? error_set(err, -result, "cannot update the session's hidden files") : 0;
}

int hide_update_begin(struct hide_update *update, struct error *err)
{
	auto_strv struct strv hidden = { 0 };
	auto_strv struct strv replaced = { 0 };
	struct stat st;

	TRY(explain(update->hiding_fd, err));
	TRY(explain(hide_layer_list(update->hiding_fd, "", &hidden, &replaced), err));
	for (size_t i = 0; i < hidden.len; i++)
		if (stat_below(update->source_fd, hidden.items[i], &st) == 0)
			strv_add(&update->still_hidden, hidden.items[i]);
	return 0;
}

int hide_update_merge(struct hide_update *update, int fresh_fd, struct error *err)
{
	return explain(merge(update, fresh_fd), err);
}

static int delete_shown(struct hide_update *update, const char *path, bool may_delete);

/* It goes by the host's names, so the agent cannot make the walk long. */
static int delete_shown_within(struct hide_update *update, const char *dir, bool may_delete)
{
	auto_close int fd = open_below(update->source_fd, dir, O_DIRECTORY);
	auto_strv struct strv names = { 0 };

	if (fd < 0)
		return hide_is_dead_end(-fd) ? 0 : fd;
	TRY(dir_list(fd, ".", &names));
	for (size_t i = 0; i < names.len; i++) {
		auto_free char *path = xasprintf("%s/%s", dir, names.items[i]);

		TRY(delete_shown(update, path, may_delete));
	}
	return 0;
}

static int delete_shown(struct hide_update *update, const char *path, bool may_delete)
{
	struct stat shown;
	struct stat own;
	int result = stat_below(update->view_fd, path, &shown);

	if (result < 0)
		return hide_is_dead_end(-result) ? 0 : result;
	if ((result = stat_below(update->upper_fd, path, &own)) < 0 && result != -ENOENT)
		return result;

	bool is_own = result == 0;

	/* A directory of the agent's has to stay, and would go on showing what the host adds. */
	if (S_ISDIR(shown.st_mode))
		TRY(delete_shown_within(update, path, may_delete && !is_own));
	if (is_own)
		return 0;
	if (!may_delete)
		return -EBUSY;
	TRY(unlink_below(update->view_fd, path, S_ISDIR(shown.st_mode) ? AT_REMOVEDIR : 0));
	strv_push(update->whiteouts, xasprintf("%s/%s", update->upper_name, path));
	return 0;
}

static bool is_same_version(int dir_fd, const char *path, const struct stat *shown)
{
	struct stat st;

	return stat_below(dir_fd, path, &st) == 0 && st.st_size == shown->st_size &&
	       st.st_ctim.tv_sec == shown->st_ctim.tv_sec &&
	       st.st_ctim.tv_nsec == shown->st_ctim.tv_nsec;
}

static bool shows_original(const struct hide_update *update, const char *path)
{
	struct stat shown;

	return stat_below(update->view_fd, path, &shown) == 0 &&
	       is_same_version(update->source_fd, path, &shown) &&
	       !is_same_version(update->hiding_fd, path, &shown);
}

/* The agent reads the message, so it has no path. */
static int cannot_hide(int errnum, struct error *err)
{
	int result = error_set(err, errnum,
	                       "cannot hide a file in a directory that this session is using");

	error_advise(err, "try again when its running commands have ended");
	return result;
}

int hide_update_finish(struct hide_update *update, struct error *err)
{
	for (size_t i = 0; i < update->hidden.len; i++) {
		int result = delete_shown(update, update->hidden.items[i], true);

		if (result < 0)
			return cannot_hide(-result, err);
	}
	for (size_t i = 0; i < update->replaced.len; i++)
		if (shows_original(update, update->replaced.items[i]))
			return cannot_hide(EBUSY, err);
	return 0;
}

void hide_update_undo(const char *dir, struct strv *whiteouts)
{
	auto_close int fd = open(dir, O_PATH | O_DIRECTORY | O_CLOEXEC);
	struct stat st;

	for (size_t i = 0; i < whiteouts->len; i++)
		if (stat_below(fd, whiteouts->items[i], &st) == 0 && is_whiteout(&st))
			unlink_below(fd, whiteouts->items[i], 0);
	strv_free(whiteouts);
}

void hide_update_free(struct hide_update *update)
{
	fd_close(&update->hiding_fd);
	fd_close(&update->view_fd);
	fd_close(&update->upper_fd);
	strv_free(&update->still_hidden);
	strv_free(&update->hidden);
	strv_free(&update->replaced);
}
