#include "container/hide/git_marks.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/dir.h"
#include "base/fd.h"
#include "base/text.h"
#include "git/index.h"

#define RESOLVE_WITHIN (RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS)

struct marked_index {
	char *view_name;
	char *git_dir;
	char *worktree;
	struct git_hidden hidden; /* unmarked also has what was hidden earlier in the session. */
	struct stat checked;      /* The index that was last found or made right. */
};

bool git_marks_cover(const struct strv *paths, const char *path)
{
	auto_free char *part = xstrdup(path);

	for (char *end = strchr(part, '\0'); end && paths->len > 0; end = strrchr(part, '/')) {
		*end = '\0';
		if (strv_find_sorted(paths, part))
			return true;
	}
	return false;
}

void git_hidden_free(struct git_hidden *hidden)
{
	strv_free(&hidden->tracked);
	strv_free(&hidden->untracked);
	strv_free(&hidden->unmarked);
}

int git_marks_open_dir(int top_fd, const char *dir)
{
	return dir_open(top_fd, *dir ? dir : ".", O_PATH | O_DIRECTORY, RESOLVE_WITHIN);
}

void git_marks_pack(struct buf *out, const char *git_dir, const char *worktree,
                    const struct git_hidden *hidden)
{
	pack_str(out, git_dir);
	pack_str(out, worktree);
	pack_strv(out, &hidden->tracked);
	pack_strv(out, &hidden->untracked);
	pack_strv(out, &hidden->unmarked);
}

void git_marks_retire(struct git_marks *marks)
{
	for (size_t i = 0; i < marks->len; i++) {
		strv_free(&marks->items[i].hidden.tracked);
		strv_free(&marks->items[i].hidden.untracked);
		marks->items[i].checked = (struct stat){ 0 };
	}
}

static struct marked_index *find_or_add(struct git_marks *marks, const char *view_name,
                                        const char *git_dir)
{
	for (size_t i = 0; i < marks->len; i++)
		if (streq(marks->items[i].git_dir, git_dir) &&
		    streq(marks->items[i].view_name, view_name))
			return &marks->items[i];
	marks->items = xreallocarray(marks->items, marks->len + 1, sizeof(*marks->items));
	marks->items[marks->len] = (struct marked_index){ .view_name = xstrdup(view_name),
		                                          .git_dir = xstrdup(git_dir) };
	return &marks->items[marks->len++];
}

static void read_sorted(struct reader *in, struct strv *paths)
{
	reader_strv(in, paths);
	strv_sort_unique(paths);
}

void git_marks_add(struct git_marks *marks, const char *view_name, struct bytes packed)
{
	for (struct reader in = reader_of(packed.data, packed.len); in.left && !in.bad;) {
		struct marked_index *item = find_or_add(marks, view_name, reader_str(&in));

		free(item->worktree);
		item->worktree = xstrdup(reader_str(&in));
		read_sorted(&in, &item->hidden.tracked);
		read_sorted(&in, &item->hidden.untracked);
		read_sorted(&in, &item->hidden.unmarked);
		item->checked = (struct stat){ 0 };
	}
}

struct update {
	const struct marked_index *item;
	int overlay_fd;
	bool is_idle;
};

static bool is_present(const struct update *update, const char *path)
{
	const char *worktree = update->item->worktree;
	auto_free char *full = xasprintf("%s/%s", *worktree ? worktree : ".", path);
	auto_close int fd = dir_open(update->overlay_fd, full, O_PATH | O_NOFOLLOW, RESOLVE_WITHIN);

	return fd >= 0;
}

/* An absent file keeps its bit, which may be that of a sparse checkout. */
static bool is_shown_again(const char *path, const void *context)
{
	const struct update *update = context;
	const struct git_hidden *hidden = &update->item->hidden;

	return git_marks_cover(&hidden->unmarked, path) &&
	       !git_marks_cover(&hidden->tracked, path) && is_present(update, path);
}

/* Appends the index with the right bits, or nothing if it has them. */
static int correct(const struct update *update, int git_fd, struct buf *out)
{
	const struct git_hidden *hidden = &update->item->hidden;
	auto_git_index struct git_index index = { 0 };

	TRY(git_index_read(git_fd, &index));

	bool is_changed = git_index_unskip(&index, is_shown_again, update);

	for (size_t i = 0; i < hidden->tracked.len; i++)
		is_changed |= git_index_skip(&index, hidden->tracked.items[i]);
	/* Where only the agent tracks a path, a file that is there is its own. */
	for (size_t i = 0; i < hidden->untracked.len; i++) {
		const char *path = hidden->untracked.items[i];

		if (git_index_has(&index, path) && !is_present(update, path))
			is_changed |= git_index_skip(&index, path);
	}
	if (is_changed)
		git_index_write(&index, out);
	return 0;
}

/* Git trusts an entry's attributes only if they are older than the index, so its time is kept. */
static int write_corrected(const struct update *update, int git_fd, int fd)
{
	auto_buf struct buf content = { 0 };
	struct stat st;

	TRY(correct(update, git_fd, &content));
	if (content.len == 0)
		return -EALREADY;
	TRY(fd_write_all(fd, content.data, content.len));
	if (fstatat(git_fd, "index", &st, AT_SYMLINK_NOFOLLOW) < 0 ||
	    futimens(fd, (const struct timespec[]){ st.st_atim, st.st_mtim }) < 0)
		return -errno;
	return 0;
}

static int replace_through(const struct update *update, int git_fd, const char *name)
{
	auto_close int fd = openat(git_fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);

	if (fd < 0)
		return -errno;

	int result = write_corrected(update, git_fd, fd);

	if (result == 0 && renameat(git_fd, name, git_fd, "index") < 0)
		result = -errno;
	if (result < 0)
		unlinkat(git_fd, name, 0);
	return result;
}

/* Git's lock is taken only if there is something to change. In an idle session, one is left over.
 */
static int update_index(const struct update *update)
{
	auto_close int git_fd = git_marks_open_dir(update->overlay_fd, update->item->git_dir);
	auto_buf struct buf trial = { 0 };
	int result = git_fd < 0 ? git_fd : correct(update, git_fd, &trial);

	if (trial.len > 0)
		result = replace_through(update, git_fd, "index.lock");
	if (result == -EEXIST && update->is_idle)
		result = replace_through(update, git_fd, "index.sbsh");
	return result;
}

static int open_view(const char *dir, const struct marked_index *item)
{
	auto_free char *path = xasprintf("%s/%s", dir, item->view_name);

	return dir_open(AT_FDCWD, path, O_PATH | O_DIRECTORY, 0);
}

static bool has_unchecked_index(const char *uppers, const struct marked_index *item,
                                struct stat *ret_st)
{
	auto_close int upper_fd = open_view(uppers, item);
	auto_close int git_fd = upper_fd < 0 ? -1 : git_marks_open_dir(upper_fd, item->git_dir);

	return git_fd >= 0 && fstatat(git_fd, "index", ret_st, AT_SYMLINK_NOFOLLOW) == 0 &&
	       S_ISREG(ret_st->st_mode) &&
	       (ret_st->st_ino != item->checked.st_ino ||
	        memcmp(&ret_st->st_ctim, &item->checked.st_ctim, sizeof(ret_st->st_ctim)) != 0);
}

void git_marks_apply(struct git_marks *marks, const char *overlays, const char *uppers,
                     bool is_idle)
{
	for (size_t i = 0; i < marks->len; i++) {
		struct marked_index *item = &marks->items[i];
		struct stat st;

		if (!has_unchecked_index(uppers, item, &st))
			continue;

		auto_close int fd = open_view(overlays, item);

		if (fd >= 0 && update_index(&(struct update){ item, fd, is_idle }) == 0)
			item->checked = st;
	}
}
