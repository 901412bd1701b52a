#include "session/git/work_merge.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/text.h"
#include "session/view/replace.h"
#include "work/state.h"

/* A path at which the result differs from both sides. */
struct update {
	char *path;
	struct version host;
	struct version result;
};

struct updates {
	struct mirror *mirror;
	const struct work *work;
	const struct merge *merge;
	struct update *items;
	size_t len;
	struct error *err;
};

static const struct mirror_repository *find_shown(const struct mirror *mirror, const char *top)
{
	const struct mirror_repository *shown;

	for (size_t i = 0; (shown = mirror_repository(mirror, i)); i++)
		if (streq(shown->work_tree, top))
			break;
	return shown;
}

/* Git sees no directory that the agent cannot, and has the account's rights. */
int work_merge_find(const struct pass *pass, const struct work *work, struct merge *merge)
{
	if (work_count_changes(work) == 0)
		return 0;

	const struct mirror *mirror = pass->mirror;
	auto_free char *top =
		xstrndup(work->workspace, strlen(work->workspace) - strlen(work->prefix));
	const struct mirror_repository *shown = find_shown(mirror, top);
	const char *files = tree_of(mirror, top) ? top : work->workspace;
	auto_free char *files_source = mirror_host_path(mirror, files);
	auto_free char *git_source = shown ? mirror_host_path(mirror, shown->common_dir) : NULL;
	const struct git_bind binds[] = { { files_source, files, false },
		                          { git_source, shown ? shown->common_dir : NULL, false } };
	struct host_repository repository = { .top = top,
		                              .prefix = work->prefix,
		                              .sha256 = work->sha256 };
	struct host_repositories host = { GIT_SANDBOX_NONE, &repository, 1 };

	TRY(git_sandbox_open(binds, shown && !path_below(shown->common_dir, files) ? 2 : 1,
	                     &host.sandbox, pass->err));
	if (shown) {
		repository.git_dir = shown->git_dir;
		repository.common_dir = shown->common_dir;
		host_repository_fill_env(&repository);
	}

	int result = merge_work(&host, work, mirror->trees[0]->host_fd, merge, pass->err);

	strv_free(&repository.env);
	git_sandbox_close(&host.sandbox);
	return result;
}

/* Whether the result there lacks what one side has done, so that the agent's file stays. */
static bool is_unresolved(const struct merge *merge, const char *path)
{
	auto_free char *name = merge_without_side(path);

	return (strv_find_sorted(&merge->conflicts, name) ||
	        strv_find_sorted(&merge->conflicts, path)) &&
	       !strv_find_sorted(&merge->marked, path) && !strv_find_sorted(&merge->moved, path);
}

static const struct work_file *find_change(const struct work *work, const char *path)
{
	const struct work_file *file = work_find(work, path);

	return file && work_is_change(file) ? file : NULL;
}

/* One at a path that the base lacks may be half of a rename, whose other half then has to stay. */
static bool has_only_plain_conflicts(const struct work *work, const struct merge *merge)
{
	for (size_t i = 0; i < merge->conflicts.len; i++) {
		const struct work_file *file = find_change(work, merge->conflicts.items[i]);

		if (is_unresolved(merge, merge->conflicts.items[i]) && !(file && file->base.mode))
			return false;
	}
	return true;
}

static int add_saved(const struct updates *self, const struct work_content *content,
                     struct version *version)
{
	auto_buf struct buf bytes = { 0 };

	if (!content->mode)
		return 0;
	TRY(work_read(self->work, content, &bytes, self->err));
	return store_add_bytes(&self->mirror->store, content->mode, buf_bytes(&bytes), version);
}

static int read_result(const struct merge *merge, const struct checkout_file *file, struct buf *out)
{
	while (file->new_mode && out->len < file->size) {
		size_t left = file->size - out->len;
		ssize_t len = pread(merge->content_fd, buf_reserve(out, left), left,
		                    file->offset + (off_t)out->len);

		if (len <= 0)
			return len < 0 ? -errno : -ENODATA;
		buf_resize(out, out->len + (size_t)len);
	}
	return 0;
}

static bool is_content(const struct work_content *content, unsigned mode, const struct buf *bytes)
{
	struct work_content other = { .mode = mode };

	work_digest(buf_bytes(bytes), other.digest);
	return work_same(content, &other);
}

/* -EBUSY if it is no longer the file that git has read. */
static int read_host(struct mirror *mirror, const struct checkout_file *file, struct update *update)
{
	const struct tree *tree = mirror->trees[0];
	auto_close int dir_fd = tree_open_parent(tree, tree->host_fd, update->path);
	const char *name = path_name(update->path);
	struct stat st;

	if (!file->old_mode)
		return 0;
	if (fstatat(dir_fd, name, &st, AT_SYMLINK_NOFOLLOW) < 0 ||
	    store_add_file(&mirror->store, dir_fd, name, &st, &update->host) < 0 ||
	    fstatat(dir_fd, name, &st, AT_SYMLINK_NOFOLLOW) < 0)
		return -EBUSY;

	const struct journal_stamp now = journal_stamp_of(&st);

	return memcmp(&now, &file->old_stamp, sizeof(now)) == 0 ? 0 : -EBUSY;
}

/* -EBUSY if the view has something there that git has not merged. */
static int check_view(const struct updates *self, const struct work_file *change, const char *path)
{
	struct mirror *mirror = self->mirror;
	const struct tree *tree = mirror->trees[0];
	auto_close int upper_fd = tree_open_parent(tree, tree->upper_fd, path);
	const char *name = path_name(path);
	const struct stat st = upper_stat(upper_fd, name);
	struct version saved = { 0 };

	if (tree_of(mirror, path) != tree || !tree_shows(mirror, path))
		return -EBUSY;
	if (!change)
		return base_matches_view(mirror, tree_node(mirror, path), upper_fd, name, &st)
		               ? 0
		               : -EBUSY;
	if (!change->work.mode)
		return st.st_mode && !S_ISDIR(st.st_mode) ? -EBUSY : 0;
	TRY(add_saved(self, &change->work, &saved));

	bool matches = store_matches(&mirror->store, &saved, upper_fd, name, &st);

	store_release(&mirror->store, &saved);
	return matches ? 0 : -EBUSY;
}

/* Git knows only the executable bit. */
static uint32_t choose_mode(unsigned git_mode, uint32_t hosts, uint32_t agents)
{
	if (work_git_mode(&(struct work_content){ .mode = hosts }) == git_mode)
		return hosts;
	if (work_git_mode(&(struct work_content){ .mode = agents }) == git_mode)
		return agents;
	return S_ISLNK(git_mode) ? S_IFLNK | ACCESSPERMS : git_mode;
}

static int add_update(struct updates *self, const struct checkout_file *file)
{
	const struct work_file *change = find_change(self->work, file->path);
	auto_buf struct buf bytes = { 0 };

	TRY(read_result(self->merge, file, &bytes));
	if (change && file->new_mode && is_content(&change->work, file->new_mode, &bytes))
		return 0;

	struct update *update = &self->items[self->len++];

	update->path = xasprintf("%s/%s", self->work->workspace, file->path);
	TRY(check_view(self, change, update->path));
	TRY(read_host(self->mirror, file, update));
	if (!file->new_mode)
		return 0;
	return store_add_bytes(
		&self->mirror->store,
		choose_mode(file->new_mode, update->host.mode, change ? change->work.mode : 0),
		buf_bytes(&bytes), &update->result);
}

/* A deletion makes no directory, and leaves one that has taken the file's place. */
static int put_update(struct mirror *mirror, struct update *update)
{
	const struct tree *tree = mirror->trees[0];
	auto_close int upper_fd = tree_open_parent(tree, tree->upper_fd, update->path);
	mode_t mode = upper_stat(upper_fd, path_name(update->path)).st_mode;

	if (update->result.mode || (mode && !S_ISDIR(mode))) {
		int result = tree_put(mirror, update->path, &update->result);

		TRY(result == -ENOTDIR || result == -EISDIR || result == -ELOOP ? -EBUSY : result);
	}
	return base_set_at(mirror, update->path, &update->host);
}

/* Where the result is the host's, the agent's file becomes its own base, and so follows the host.
 */
static int drop_changes(const struct updates *self)
{
	auto_strv struct strv paths = { 0 };

	strv_add_all(&paths, &self->merge->paths);
	strv_sort_unique(&paths);
	FOR_EACH(file, self->work->files, self->work->file_count) {
		if (!work_is_change(file) || strv_find_sorted(&paths, file->path) ||
		    is_unresolved(self->merge, file->path))
			continue;

		auto_free char *path = xasprintf("%s/%s", self->work->workspace, file->path);
		struct version version = { 0 };

		TRY(add_saved(self, &file->work, &version));
		TRY(base_set_at(self->mirror, path, &version));
	}
	return 0;
}

/* An old name goes only when every new one is in place, so stopping anywhere loses nothing. */
static int take(struct updates *self, struct strv *marked)
{
	const struct merge *merge = self->merge;

	FOR_EACH(file, merge->files, merge->paths.len)
		if (!is_unresolved(merge, file->path))
			TRY(add_update(self, file));
	FOR_EACH(update, self->items, self->len) {
		if (update->result.mode)
			TRY(put_update(self->mirror, update));
		if (strv_find_sorted(&merge->marked,
		                     path_below(update->path, self->work->workspace)))
			strv_add(marked, update->path);
	}
	FOR_EACH(update, self->items, self->len)
		if (!update->result.mode)
			TRY(put_update(self->mirror, update));
	return drop_changes(self);
}

int work_merge_take(struct pass *pass, const struct work *work, const struct merge *merge)
{
	auto_free struct update *items = xcalloc(merge->paths.len + 1, sizeof(*items));
	struct updates self = { pass->mirror, work, merge, items, 0, pass->err };
	int result = has_only_plain_conflicts(work, merge) ? take(&self, &pass->marked) : 0;

	FOR_EACH(update, self.items, self.len) {
		store_release(&pass->mirror->store, &update->host);
		store_release(&pass->mirror->store, &update->result);
		free(update->path);
	}
	if (result < 0 && result != -EBUSY)
		return error_set(pass->err, -result, "cannot put the merged files in the session");
	return 0;
}
