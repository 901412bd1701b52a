/* What becomes of one file, given its base, the host's version and the agent's. */
#include <fcntl.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/text.h"
#include "session/git/hold.h"
#include "session/git/merge.h"
#include "session/view/pass.h"
#include "session/view/replace.h"

struct file {
	struct pass *pass;
	const struct pass_entry *entry;
	struct node *node;
	struct repository *holder; /* If one keeps the file from following. */
	/* Left on its old base, the agent's file would undo the host's commit at `git commit -a`.
	 */
	bool needs_merge;
	bool is_retry; /* Neither side has changed since the last attempt. */
	struct stat view;
	struct version host; /* A copy, until it becomes the base. */
};

static int read_host(struct file *file)
{
	const struct pass_entry *entry = file->entry;
	const struct tree *tree = entry->dir->tree;
	struct mirror *mirror = file->pass->mirror;
	bool is_replaced = strv_find_sorted(&tree->replaced, entry->path);
	auto_close int hiding_fd = is_replaced ? tree_open_source(tree, entry->path) : -1;

	if (!entry->st.st_mode)
		return 0;
	TRY(entry_check_size(file->pass, entry));
	if (entry->st.st_nlink > 1)
		strv_add(&mirror->linked, entry->path);

	int result = store_add_file(&mirror->store, is_replaced ? hiding_fd : entry->dir->host_fd,
	                            entry->name, &entry->st, &file->host);

	/* The host has just removed or replaced it. */
	return result == -ENOENT || result == -ELOOP || result == -EISDIR ? -EBUSY : result;
}

static void advance_base(struct file *file)
{
	struct mirror *mirror = file->pass->mirror;

	base_set(mirror, file->node, &file->host);
	base_stamp_host(file->node, &file->entry->st);
	if (file->entry->dir->tree->is_copied)
		strv_add(&mirror->changed, file->entry->path);
}

/* With the host's older time, `make` would take what a command has built since for current. */
static struct timespec time_for_copy(const struct file *file)
{
	struct timespec mtime = file->entry->st.st_mtim;
	bool is_early = clock_is_later(file->pass->mirror->last_active, mtime);

	if (is_early && file->view.st_mode && !file->entry->dir->is_git)
		return (struct timespec){ .tv_nsec = UTIME_NOW };
	return mtime;
}

static int write_view(const struct file *file, const struct version *version, struct timespec mtime)
{
	const struct store *store = &file->pass->mirror->store;
	struct pass_dir *dir = file->entry->dir;
	const char *name = file->entry->name;

	if (!version->mode && (!file->view.st_mode || S_ISDIR(file->view.st_mode)))
		return 0;
	if (S_ISDIR(file->view.st_mode))
		return -EBUSY;
	TRY(pass_open_view(dir));
	if (!dir->tree->is_copied && !file->view.st_mode)
		return store_write(store, version, mtime, dir->upper_fd, name);
	return replace_file(store, &(struct replacement){ dir->view_fd, dir->upper_fd, name,
	                                                  &file->view, version, mtime });
}

static void note_followed(const struct file *file)
{
	const struct pass_entry *entry = file->entry;
	struct repository *repository =
		entry->dir->is_git ? repository_of_git_file(file->pass->mirror, entry->path) : NULL;

	if (repository)
		repository->has_new_index |= repository_is_index(repository, entry->path);
	file->pass->rules_changed |= streq(entry->name, repository ? "exclude" : ".gitignore");
}

static int take_hosts(struct file *file)
{
	const struct pass_entry *entry = file->entry;

	TRY(write_view(file, &file->host, time_for_copy(file)));
	advance_base(file);
	note_followed(file);

	const struct stat st = upper_stat(entry->dir->upper_fd, entry->name);

	/* A running command may have written to it already. */
	base_stamp_view(file->node, &st);
	file->node->doubts_view |= entry->dir->tree->is_copied;
	return 0;
}

/* A `git status` of the host's, which only rewrites the index, is not moving on. */
static int hold_back(const struct file *file)
{
	struct repository *holder = file->holder;

	file->node->has_waited = holder->paths.is_held;
	if (holder->paths.is_held &&
	    (!file->entry->dir->is_git || repository_is_head(holder, file->entry->path)))
		holder->paths.is_behind = true;
	return -EBUSY;
}

static int follow_untouched(struct file *file)
{
	return file->holder ? hold_back(file) : take_hosts(file);
}

static int keep_agents(const struct file *file)
{
	if (!file->entry->is_revoked &&
	    (file->pass->is_sync || (file->needs_merge && !file->is_retry)))
		strv_add(&file->pass->unmerged, file->entry->path);
	file->node->has_waited = true;
	return file->holder ? hold_back(file) : -EBUSY;
}

static int use_merge(struct file *file, struct merge *merge)
{
	struct pass *pass = file->pass;
	const struct store *store = &pass->mirror->store;
	bool is_wanted = pass->is_sync || (file->needs_merge && !merge->has_conflict);

	if (!merge->result.mode)
		return keep_agents(file);
	/* The host has taken the agent's change, and has more of its own. */
	if (store_equal(store, &merge->result, &file->host)) {
		base_set(pass->mirror, file->node, &merge->agents);
		return follow_untouched(file);
	}
	if (!store_equal(store, &merge->result, &merge->agents)) {
		if (!is_wanted)
			return keep_agents(file);
		TRY(write_view(file, &merge->result, (struct timespec){ .tv_nsec = UTIME_NOW }));
		if (merge->has_conflict)
			strv_add(&pass->marked, file->entry->path);
	}
	advance_base(file);
	return 0;
}

static int follow_edited(struct file *file)
{
	const struct pass_entry *entry = file->entry;
	struct store *store = &file->pass->mirror->store;
	struct merge merge = { .base = &file->node->base, .hosts = &file->host };

	if (!S_ISREG(file->view.st_mode) || !S_ISREG(file->host.mode) ||
	    (uint64_t)file->view.st_size > MERGE_BYTES_MAX || file->host.size > MERGE_BYTES_MAX ||
	    store_add_file(store, entry->dir->upper_fd, entry->name, &file->view, &merge.agents) <
	            0)
		return keep_agents(file);

	int result = merge_file(store, &file->pass->merger, &merge, file->pass->err);

	if (result == 0)
		result = use_merge(file, &merge);
	store_release(store, &merge.agents);
	store_release(store, &merge.result);
	return result;
}

/* In a repository that is not held, only `git status` can have changed the index. */
static int follow_edited_git_file(struct file *file)
{
	const char *path = file->entry->path;
	const struct repository *repository = repository_of_git_file(file->pass->mirror, path);

	if (file->holder)
		return hold_back(file);
	if (repository && repository_is_index(repository, path))
		return take_hosts(file);
	if (!file->pass->is_sync)
		return -EBUSY;
	advance_base(file);
	return 0;
}

/* The agent may have renamed the file, and that conflicts with the host's deletion of it. */
static bool keeps_deletion(struct file *file)
{
	struct node *node = file->node;
	bool is_deleted = !file->host.mode && !file->view.st_mode;

	if (node->is_deleted && !is_deleted)
		base_set(file->pass->mirror, node, &(struct version){ 0 });
	node->is_deleted = is_deleted && file->pass->has_additions && !file->entry->dir->is_git;
	return node->is_deleted;
}

static int follow_changed(struct file *file)
{
	const struct mirror *mirror = file->pass->mirror;
	const struct pass_entry *entry = file->entry;
	int upper_fd = entry->dir->upper_fd;
	bool is_untouched =
		base_matches_view(mirror, file->node, upper_fd, entry->name, &file->view);
	bool is_touch = store_equal(&mirror->store, &file->host, &file->node->base);

	if (is_touch && (!is_untouched || file->holder ||
	                 (file->host.mode == file->node->base.mode &&
	                  !clock_is_later(entry->st.st_mtim, file->view.st_mtim)))) {
		base_stamp_host(file->node, &entry->st);
		return 0;
	}
	if (file->pass->is_sync && file->host.mode && S_ISDIR(file->view.st_mode))
		return keep_agents(file);
	if (is_untouched)
		return follow_untouched(file);
	if (store_matches(&mirror->store, &file->host, upper_fd, entry->name, &file->view)) {
		advance_base(file);
		return 0;
	}
	return entry->dir->is_git ? follow_edited_git_file(file) : follow_edited(file);
}

static uint64_t mix(uint64_t hash, const struct stat *st)
{
	const uint64_t parts[] = { st->st_ino, (uint64_t)st->st_size, (uint64_t)st->st_ctim.tv_sec,
		                   (uint64_t)st->st_ctim.tv_nsec };

	for (size_t i = 0; i < ARRAY_LEN(parts); i++)
		hash = (hash ^ parts[i]) * 0x100000001b3;
	return hash;
}

/* A file that waits for the agent is not read again until either side has changed. */
static int follow_unless_tried(struct file *file)
{
	const struct pass_entry *entry = file->entry;
	struct node *node = file->node;

	file->needs_merge = !file->holder && file->view.st_mode &&
	                    !file_stamp_matches(&node->view, &file->view) &&
	                    repository_host_has_staged(file->pass->mirror, entry->path, &entry->st);

	uint64_t attempt =
		mix(mix(2U * file->needs_merge + !!file->holder, &entry->st), &file->view);

	file->is_retry = node->has_waited && node->attempt == attempt;
	if (file->is_retry && !file->pass->is_sync && !node->doubts_host)
		return -EBUSY;
	node->attempt = attempt;
	node->has_waited = false;
	node->doubts_host = file_is_recent(entry->st.st_ctim);
	TRY(read_host(file));
	return keeps_deletion(file) ? -EBUSY : follow_changed(file);
}

/* Losing a group changes nothing of the file itself. */
static int check_readable(const struct pass_entry *entry)
{
	if (S_ISLNK(entry->st.st_mode) ||
	    faccessat(entry->dir->host_fd, entry->name, R_OK, AT_EACCESS) == 0)
		return 0;
	return errno == EACCES ? -EACCES : 0;
}

int entry_follow_file(struct pass *pass, const struct pass_entry *entry)
{
	struct pass_dir *dir = entry->dir;
	struct file file = { .pass = pass,
		             .entry = entry,
		             .node = node_add(dir->node, entry->name) };

	if (!file.node->doubts_host && file_stamp_matches(&file.node->host, &entry->st))
		return check_readable(entry);
	if (!pass->is_sync && !entry->is_revoked)
		file.holder = hold_on(pass->mirror, entry->path);
	file.view = upper_stat(dir->upper_fd, entry->name);

	int result = entry->st.st_mode || file.node->base.mode ? follow_unless_tried(&file) : 0;

	store_release(&pass->mirror->store, &file.host);
	if (result != -EBUSY && !file.node->base.mode)
		base_remove(pass->mirror, file.node);
	return result;
}
