/*
 * A session of one command copies little. The rest of the workspace is lazy: it shows through the
 * overlay, and gets a base only where the agent has changed it, when a patch is asked for.
 */
#include <fcntl.h>
#include <linux/openat2.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/dir.h"
#include "base/fd.h"
#include "base/text.h"
#include "session/view/follow.h"

void mirror_make_lazy(struct mirror *mirror)
{
	mirror->lazy.is_on = true;
	clock_gettime(CLOCK_REALTIME, &mirror->lazy.since);
}

/* A whiteout counts too. */
static bool has_name(int dir_fd, const char *name)
{
	struct stat st;

	return dir_fd >= 0 && fstatat(dir_fd, name, &st, AT_SYMLINK_NOFOLLOW) == 0;
}

/* A file that the host has changed since the command began may not be what the agent saw. */
static int read_file(struct pass *pass, const struct pass_entry *entry)
{
	struct mirror *mirror = pass->mirror;
	auto_close int source_fd = tree_open_source(entry->dir->tree, entry->path);
	struct version version = { 0 };
	struct stat st;

	TRY(entry_check_size(pass, entry));

	int result = store_add_file(&mirror->store, source_fd, entry->name, &entry->st, &version);

	if (result == 0 && fstatat(source_fd, entry->name, &st, AT_SYMLINK_NOFOLLOW) == 0 &&
	    !clock_is_later(st.st_ctim, mirror->lazy.since))
		base_set(mirror, node_add(entry->dir->node, entry->name), &version);
	else if (has_name(entry->dir->upper_fd, entry->name) || entry->dir->view_fd < 0)
		strv_add(&pass->unmerged, entry->path);
	store_release(&mirror->store, &version);
	return 0;
}

static int read_entry(struct pass *pass, struct pass_dir *dir, const char *name);

static int read_dir(struct pass *pass, const struct pass_entry *entry)
{
	auto_pass_dir struct pass_dir dir = pass_enter(pass, entry);
	auto_strv struct strv names = { 0 };
	int result = list_quietly(dir.host_fd, &names);

	if (result < 0)
		return error_set(pass->err, -result, "cannot list %s", dir.path);
	dir.view_fd = dir_open(entry->dir->view_fd, entry->name, O_PATH | O_DIRECTORY,
	                       RESOLVE_NO_SYMLINKS);
	base_set(pass->mirror, dir.node, &(struct version){ .mode = entry->st.st_mode });
	if (!dir.is_git && strv_contains(&names, ".git"))
		repository_add(pass->mirror, dir.path);
	for (size_t i = 0; i < names.len; i++)
		TRY(read_entry(pass, &dir, names.items[i]));
	return 0;
}

static int read_entry(struct pass *pass, struct pass_dir *dir, const char *name)
{
	bool shows_through = !has_name(dir->upper_fd, name) && has_name(dir->view_fd, name);

	if (shows_through || node_is_file(node_child(dir->node, name)))
		return 0;

	auto_free char *path = xasprintf("%s/%s", dir->path, name);
	struct pass_entry entry = { .dir = dir, .path = path, .name = name };
	int kind = entry_examine(pass, &entry);

	TRY(kind);
	if (kind == ENTRY_SPARSE) {
		struct node *node = node_add(dir->node, name);

		node->is_live = true;
		node->sparse_size = (uint64_t)entry.st.st_size;
	}
	if (kind != ENTRY_COPIED)
		return 0;
	return S_ISDIR(entry.st.st_mode) ? read_dir(pass, &entry) : read_file(pass, &entry);
}

static int read_path(struct pass *pass, struct tree *tree, const char *path)
{
	auto_free char *parent = xstrndup(path, (size_t)(path_name(path) - path) - 1);
	auto_pass_dir struct pass_dir dir = { .tree = tree,
		                              .node = tree_node(pass->mirror, parent),
		                              .path = parent,
		                              .host_fd = tree_open(tree, tree->host_fd, parent),
		                              .upper_fd = tree_open(tree, tree->upper_fd, parent),
		                              .view_fd = tree_open(tree, tree->view_fd, parent) };

	strv_add(&pass->mirror->changed, path);
	return read_entry(pass, &dir, path_name(path));
}

int mirror_read_lazy_bases(struct mirror *mirror, struct error *err)
{
	auto_pass struct pass pass = pass_begin(mirror, false, err);
	auto_strv struct strv paths = { 0 };

	pass.reads_lazy = true;
	if (mirror->lazy.is_on)
		list_live(mirror, &paths);
	for (size_t i = 0; i < paths.len; i++)
		if (tree_of(mirror, paths.items[i]) == mirror->trees[0] &&
		    tree_node(mirror, paths.items[i])->is_lazy)
			TRY(read_path(&pass, mirror->trees[0], paths.items[i]));
	if (pass.unmerged.len == 0)
		return 0;
	buf_free(&mirror->notice);
	buf_add_str(&mirror->notice, "sbsh: the patch has no base for files that the host changed "
	                             "during the command (`writes = keep` would): ");
	add_path_list(mirror, &pass.unmerged, &mirror->notice);
	return 0;
}
