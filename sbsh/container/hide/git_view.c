#include "container/hide/git_view.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/text.h"
#include "container/hide/git_marks.h"
#include "container/hide/git_search.h"
#include "git/index.h"

#define CONFIG_BYTES_MAX (1024UL * 1024)

static char *index_path(const char *git_dir)
{
	return xasprintf("%s%sindex", git_dir, *git_dir ? "/" : "");
}

/* Makes relative paths absolute. The list of hidden paths has some that do not exist. */
static void add_existing(const char *top, int top_fd, const struct strv *relative,
                         struct strv *paths)
{
	struct stat st;

	for (size_t i = 0; i < relative->len; i++)
		if (fstatat(top_fd, relative->items[i], &st, AT_SYMLINK_NOFOLLOW) == 0 ||
		    errno == EACCES)
			strv_push(paths, xasprintf("%s/%s", top, relative->items[i]));
}

/* The index of a linked worktree is in one view, and its files are in another. */
static int add_from_other_view(const struct git_view_spec *spec, const struct git_search *search,
                               const char *spelled, struct strv *paths, struct error *err)
{
	auto_free char *top = xrealpath(spelled);
	auto_strv struct strv hidden = { 0 };
	bool is_needed = false;

	for (size_t i = 0; top && i < search->worktrees.len; i++) {
		const char *worktree = search->worktrees.items[i];

		is_needed |= *worktree && !path_below(worktree, spec->source) &&
		             (path_below(worktree, top) || path_below(top, worktree));
	}

	auto_close int fd = is_needed ? open(top, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;

	if (fd < 0)
		return 0;
	TRY(hide_find(spec->hide, top, fd, &hidden, err));
	add_existing(top, fd, &hidden, paths);
	return 0;
}

/* Lists the absolute paths at which git would not find what the host has. */
static int search_view(const struct git_view_spec *spec, struct git_search *search,
                       struct strv *altered, struct error *err)
{
	TRY(git_search(search, spec->repositories, err));
	if (search->dirs.len == 0)
		return 0;
	add_existing(spec->source, spec->fd, spec->hidden, altered);
	add_existing(spec->source, spec->fd, &search->stripped, altered);
	for (size_t i = 0; i < spec->hide->tops.len; i++)
		TRY(add_from_other_view(spec, search, spec->hide->tops.items[i], altered, err));
	return 0;
}

/* Git tracks nothing in a .git. */
static void list_in_worktree(const struct strv *altered, const char *worktree, struct strv *paths)
{
	for (size_t i = 0; *worktree && i < altered->len; i++) {
		const char *below = path_below(altered->items[i], worktree);

		if (below && *below && !text_after(below, ".git/") && !strstr(below, "/.git/"))
			strv_add(paths, below);
	}
}

static bool is_among(const char *path, const void *paths)
{
	return git_marks_cover(paths, path);
}

/* Appends the index with these paths skipped, or nothing if it would be as it is. */
static void rewrite_index(struct git_index *index, const struct strv *paths,
                          struct git_hidden *hidden, struct buf *out)
{
	/* Git would resolve the conflict of an absent file by deleting it. */
	bool is_changed = git_index_take_ours(index, is_among, paths);

	for (size_t i = 0; i < paths->len; i++) {
		const char *path = paths->items[i];
		bool is_tracked = git_index_has(index, path);
		bool is_new_mark = git_index_skip(index, path);

		strv_add(is_tracked ? &hidden->tracked : &hidden->untracked, path);
		if (is_new_mark || !is_tracked)
			strv_add(&hidden->unmarked, path);
		is_changed |= is_new_mark;
	}
	if (is_changed)
		git_index_write(index, out);
}

/* The parts of a struct git_view, as the account's process has them. */
struct plan {
	struct git_search search;
	struct strv altered;
	struct buf marks;
};

static void plan_free(struct plan *plan)
{
	git_search_free(&plan->search);
	strv_free(&plan->altered);
	buf_free(&plan->marks);
}

#define auto_plan __attribute__((cleanup(plan_free)))

static int plan_index(struct plan *plan, const char *git_dir, const char *worktree,
                      struct error *err)
{
	auto_strv struct strv paths = { 0 };
	auto_git_index struct git_index index = { 0 };
	auto_git_hidden struct git_hidden hidden = { 0 };
	auto_buf struct buf content = { 0 };

	list_in_worktree(&plan->altered, worktree, &paths);
	if (paths.len == 0)
		return 0;

	auto_free char *path = index_path(git_dir);
	auto_close int git_fd = git_marks_open_dir(plan->search.fd, git_dir);
	int result = git_fd < 0 ? git_fd : git_index_read(git_fd, &index);

	/* Git will say itself that an index is damaged. */
	if (result < 0 && result != -EBADMSG && result != -EINVAL && !hide_is_dead_end(-result)) {
		result = error_set(err, -result, "cannot mark the hidden files in %s/%s",
		                   plan->search.source, path);
		if (result == -EFBIG)
			error_advise(err, "the limit is %lu MiB: use a sparse index",
			             GIT_INDEX_BYTES_MAX >> 20);
		return result;
	}
	strv_sort_unique(&paths);
	rewrite_index(&index, &paths, &hidden, &content);
	git_marks_pack(&plan->marks, git_dir, path_below(worktree, plan->search.source) ?: worktree,
	               &hidden);
	if (content.len > 0) {
		strv_add(&plan->search.stripped, path);
		pack_bytes(&plan->search.contents, content.data, content.len);
	}
	return 0;
}

static int pack_plan(const void *input, struct buf *out, struct error *err)
{
	const struct git_view_spec *spec = input;
	auto_plan struct plan plan = { .search = { .source = spec->source, .fd = spec->fd } };
	const struct git_search *search = &plan.search;

	TRY(search_view(spec, &plan.search, &plan.altered, err));
	for (size_t i = 0; i < search->dirs.len; i++)
		TRY(plan_index(&plan, search->dirs.items[i], search->worktrees.items[i], err));
	pack_bytes(out, buf_str(&plan.marks), plan.marks.len);
	pack_strv(out, &search->stripped);
	buf_add(out, buf_str(&search->contents), search->contents.len);
	return 0;
}

static bool stays_below(const char *path)
{
	auto_free char *framed = xasprintf("/%s/", path);

	return !strstr(framed, "//") && !strstr(framed, "/../");
}

int git_view_plan(const struct git_view_spec *spec, struct git_view *view, struct error *err)
{
	if (!git_search_is_needed(spec->fd, spec->repositories))
		return 0;
	TRY(pack_plan(spec, &view->packed, err));

	struct reader in = reader_of(view->packed.data, view->packed.len);

	view->marks = reader_bytes(&in);
	reader_strv(&in, &view->paths);
	view->contents = xcalloc(view->paths.len + 1, sizeof(*view->contents));
	for (size_t i = 0; i < view->paths.len; i++) {
		view->contents[i] = reader_bytes(&in);
		in.bad |= !stays_below(view->paths.items[i]);
	}
	return reader_finish(&in) ? 0
	                          : error_msg(err, "cannot read git's files in %s", spec->source);
}

void git_view_free(struct git_view *view)
{
	strv_free(&view->paths);
	free(view->contents);
	buf_free(&view->packed);
}

static bool is_config_name(const char *path)
{
	return path && (fnmatch("*gitconfig*", path_name(path), 0) == 0 ||
	                fnmatch("*git/config", path, 0) == 0);
}

/* Gives nothing for a file that can stay, and else a last newline, so that it is never empty. */
static int strip_file(const void *fd, struct buf *out, struct error *err)
{
	auto_free char *path = xasprintf("/proc/self/fd/%d", *(const int *)fd);
	auto_buf struct buf text = { 0 };
	int result = file_read(AT_FDCWD, path, CONFIG_BYTES_MAX, &text);

	if (result < 0 && result != -EACCES)
		return error_set(err, -result, "cannot look for credentials in git's settings");
	if (git_search_strip_config(buf_bytes(&text), out))
		buf_add_char(out, '\n');
	else
		buf_resize(out, 0);
	return 0;
}

int git_view_copy_file(const char *path, const char *alias, int fd, const char *copy,
                       struct error *err)
{
	auto_buf struct buf content = { 0 };

	if (is_config_name(path) || is_config_name(alias))
		TRY(strip_file(&fd, &content, err));
	if (content.len == 0)
		return 0;

	int result = file_create(AT_FDCWD, copy, 0444, content.data);

	return result < 0 ? error_set(err, -result, "cannot copy %s", path) : 1;
}

int git_view_list_sources(const struct git_view_spec *spec, struct strv *paths)
{
	auto_git_search struct git_search search = { .source = spec->source,
		                                     .fd = spec->fd,
		                                     .needs_rights = true };
	auto_strv struct strv altered = { 0 };
	struct error ignored;

	TRY(search_view(spec, &search, &altered, &ignored));
	add_existing(spec->source, spec->fd, &search.stripped, paths);
	for (size_t i = 0; i < search.dirs.len; i++) {
		auto_strv struct strv skipped = { 0 };
		auto_free char *index = index_path(search.dirs.items[i]);

		list_in_worktree(&altered, search.worktrees.items[i], &skipped);
		if (skipped.len > 0)
			strv_push(paths, xasprintf("%s/%s", spec->source, index));
	}
	return 0;
}
