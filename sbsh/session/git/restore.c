/*
 * Saved work is put on a copy of the host as it is now. A repository that the agent holds has to be
 * as it was then, so what the host has changed in it since is taken back.
 */
#include "base/text.h"
#include "session/git/checkout.h"
#include "session/view/changes.h"

/* All of its state was saved, so any other such file is new on the host. */
static int remove_new_state(struct mirror *mirror, const struct repository *repository,
                            struct error *err)
{
	auto_mirror_changes struct mirror_changes files = { 0 };
	auto_strv struct strv tops = { 0 };

	repository_list_state(repository, &tops);
	for (size_t i = 0; i < tops.len; i++)
		changes_add_all(mirror, tops.items[i], &files);
	for (size_t i = 0; i < files.len; i++) {
		const char *path = files.items[i].path;
		struct version none = { 0 };

		if (strv_find_sorted(&mirror->restored, path) ||
		    !repository_is_state(repository, path))
			continue;
		if (tree_put(mirror, path, &none) < 0 || base_set_at(mirror, path, &none) < 0)
			return error_msg(err, "cannot remove %s from the session", path);
	}
	return 0;
}

static void add_unless_saved(const struct mirror *mirror, const struct repository *repository,
                             const struct git_entry *entry, struct strv *files)
{
	auto_free char *path = xasprintf("%s/%s", repository->paths.work_tree, entry->path);

	if (!git_entry_is_submodule(entry) && !git_entry_is_skipped(entry) &&
	    !strv_find_sorted(&mirror->restored, path))
		strv_add(files, entry->path);
}

static void list_moved_on(const struct mirror *mirror, struct repository *repository,
                          struct strv *files, struct strv *added)
{
	const struct git_index *own = repository_view_index(mirror, repository);
	const struct git_index *hosts = repository_host_index(mirror, repository);

	for (size_t i = 0; i < own->len; i++) {
		const struct git_entry *entry = &own->entries[i];
		auto_free char *path = xasprintf("%s/%s", repository->paths.work_tree, entry->path);
		const struct node *node = tree_node(mirror, path);

		if (!node_is_file(node) ||
		    !git_entry_has_mtime(entry, node->host.mtime, node->base.size))
			add_unless_saved(mirror, repository, entry, files);
	}
	for (size_t i = 0; i < hosts->len; i++)
		if (!git_index_find(own, hosts->entries[i].path))
			add_unless_saved(mirror, repository, &hosts->entries[i], added);
	strv_sort_unique(files);
	strv_sort_unique(added);
}

static int restore_repository(struct mirror *mirror, struct repository *repository,
                              struct error *err)
{
	auto_history struct history history = { 0 };
	auto_strv struct strv files = { 0 };
	auto_strv struct strv added = { 0 };

	TRY(remove_new_state(mirror, repository, err));
	list_moved_on(mirror, repository, &files, &added);
	if (files.len + added.len == 0)
		return 0;
	TRY(history_open(mirror, repository, &history, err));
	/* These go first, since their directory may be in the place of a file. */
	for (size_t i = 0; i < added.len; i++)
		TRY(checkout_put(&history, "none", added.items[i], CHECKOUT_BASE | CHECKOUT_VIEW));
	TRY(checkout_files(&history, "staged", NULL, &files));
	for (size_t i = 0; i < files.len; i++)
		TRY(checkout_put(&history, "staged", files.items[i],
		                 CHECKOUT_BASE | CHECKOUT_VIEW));
	return 0;
}

/* The index is saved only with a held repository, which the host's new state may disguise. */
static bool was_held(const struct mirror *mirror, const struct repository *repository)
{
	auto_free char *index = xasprintf("%s/index", repository->paths.git_dir);

	return repository_is_shown(mirror, repository) &&
	       strv_find_sorted(&mirror->restored, index);
}

int mirror_finish_restore(struct mirror *mirror, struct error *err)
{
	int result = 0;

	strv_sort_unique(&mirror->restored);
	for (size_t i = 0; i < mirror->repositories.len && result == 0; i++)
		if (was_held(mirror, mirror->repositories.items[i]))
			result = restore_repository(mirror, mirror->repositories.items[i], err);
	repositories_forget_indexes(mirror);
	strv_free(&mirror->restored);
	return result;
}
