#include "session/git/hold.h"

#include <fcntl.h>

#include "base/fd.h"
#include "base/text.h"
#include "git/repository.h"

#define STATE_FILE_BYTES_MAX (64UL * 1024 * 1024)

static void compare_with_base(const struct mirror *mirror, struct repository *repository,
                              const struct mirror_change *change)
{
	const struct git_index *index = repository_view_index(mirror, repository);
	auto_git_index struct git_index base = { 0 };
	auto_buf struct buf content = { 0 };
	const struct tree *tree = tree_of(mirror, change->path);
	auto_close int git_fd = tree_open_parent(tree, tree->upper_fd, change->path);

	if (mirror_read_base(mirror, change, &content) == 0)
		git_index_parse(git_fd, &content, &base);
	repository->is_staged = !git_index_stages_same(index, &base);
	repository->skips_more = !repository->is_staged && git_index_skips_more(index, &base);
}

/* Git cannot give these files back, since it has never stored them. */
static void list_unstaged(const struct mirror *mirror, struct repository *repository)
{
	const struct git_index *index = repository_view_index(mirror, repository);

	strv_free(&repository->unstaged);
	for (size_t i = 0; i < index->len; i++) {
		const struct git_entry *entry = &index->entries[i];
		auto_free char *path = xasprintf("%s/%s", repository->paths.work_tree, entry->path);
		const struct node *node = tree_node(mirror, path);

		if (node_is_file(node) &&
		    !git_entry_has_mtime(entry, node->view.mtime, node->base.size))
			strv_push(&repository->unstaged, take_ptr(&path));
	}
}

/* What the host has staged too is no reason to hold. */
static bool has_staged(const struct mirror *mirror, struct repository *repository,
                       const struct mirror_change *change)
{
	const struct stat st = repository_view_stat(mirror, repository, "index");

	if (!file_stamp_matches(&repository->index_stamp, &st)) {
		repository->index_stamp = file_stamp_of(&st);
		compare_with_base(mirror, repository, change);
	}
	if (repository->skips_more)
		return true;
	return repository->is_staged &&
	       !git_index_stages_same(repository_view_index(mirror, repository),
	                              repository_host_index(mirror, repository));
}

static bool equals_host(const struct mirror *mirror, const char *path)
{
	const struct tree *tree = tree_of(mirror, path);
	auto_close int upper_fd = tree_open_parent(tree, tree->upper_fd, path);
	auto_close int host_fd = tree_open_parent(tree, tree->host_fd, path);
	auto_buf struct buf own = { 0 };
	auto_buf struct buf host = { 0 };

	git_file_read(upper_fd, path_name(path), STATE_FILE_BYTES_MAX, &own);
	git_file_read(host_fd, path_name(path), STATE_FILE_BYTES_MAX, &host);
	return buf_equal(&own, &host);
}

static bool has_own_state(const struct mirror *mirror, struct repository *repository,
                          const struct mirror_changes *changes)
{
	const struct mirror_change *index = NULL;

	for (size_t i = 0; i < changes->len; i++) {
		const struct mirror_change *change = &changes->items[i];

		if (!change->is_git || !repository_is_state(repository, change->path) ||
		    path_is_lock(change->path))
			continue;
		if (repository_is_index(repository, change->path))
			index = change;
		else if (!equals_host(mirror, change->path))
			return true;
	}
	return index && has_staged(mirror, repository, index);
}

/* A submodule's git directory lies in that of its superproject, which comes earlier. */
static bool is_within_held(const struct mirror *mirror, size_t position)
{
	struct repository *const *items = mirror->repositories.items;

	for (size_t i = 0; i < position; i++)
		if (items[i]->paths.is_held &&
		    path_below(items[position]->paths.git_dir, items[i]->paths.common_dir))
			return true;
	return false;
}

static void update_unstaged(const struct mirror *mirror, struct repository *repository)
{
	const struct stat st = repository_view_stat(mirror, repository, "index");

	if (file_stamp_matches(&repository->unstaged_stamp, &st))
		return;
	repository->unstaged_stamp = file_stamp_of(&st);
	list_unstaged(mirror, repository);
}

void hold_update(struct mirror *mirror, const struct mirror_changes *changes)
{
	for (size_t i = 0; i < mirror->repositories.len; i++) {
		struct repository *repository = mirror->repositories.items[i];
		struct mirror_repository *state = &repository->paths;
		bool was_held = state->is_held;

		state->is_held =
			repository_is_shown(mirror, repository) &&
			(is_within_held(mirror, i) || has_own_state(mirror, repository, changes));
		repository->is_locked =
			repository_view_stat(mirror, repository, "index.lock").st_mode;
		mirror->should_retry |= was_held && !state->is_held;
		if (state->is_held)
			update_unstaged(mirror, repository);
		else
			state->is_behind = repository->is_told = false;
	}
}

static bool is_holding(const struct repository *repository)
{
	return repository->paths.is_held || repository->is_locked;
}

/* Objects are only ever added to a repository, so those of the host's do no harm. */
static bool holds_git_file(const struct repository *repository, const char *path)
{
	const char *below = path_below(path, repository->paths.common_dir);

	return is_holding(repository) && below && !text_after(below, "objects/") &&
	       !strstr(below, "/objects/");
}

struct repository *hold_on(const struct mirror *mirror, const char *path)
{
	struct repository *repository = repository_of(mirror, path);

	for (size_t i = 0; i < mirror->repositories.len; i++)
		if (holds_git_file(mirror->repositories.items[i], path))
			return mirror->repositories.items[i];
	if (!repository || !is_holding(repository))
		return NULL;

	const char *below = path_below(path, repository->paths.work_tree);
	const struct git_entry *entry =
		git_index_find(repository_view_index(mirror, repository), below);

	/* Git does not look at such a file, which may have been hidden until now. */
	if (entry && git_entry_is_skipped(entry))
		return NULL;

	bool is_tracked = streq(below, ".git") ||
	                  git_index_has(repository_view_index(mirror, repository), below) ||
	                  git_index_has(repository_host_index(mirror, repository), below);

	return is_tracked ? repository : NULL;
}
