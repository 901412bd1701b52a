/* Walks the host's directories and the base side by side. */
#include "session/view/pass.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <unistd.h>

#include "base/contract.h"
#include "base/dir.h"
#include "base/fd.h"
#include "base/text.h"
#include "session/git/hold.h"
#include "session/view/mask.h"
#include "session/view/replace.h"

struct pass pass_begin(struct mirror *mirror, bool is_sync, struct error *err)
{
	return (struct pass){
		.mirror = mirror, .is_sync = is_sync, .err = err, .merger = GIT_SANDBOX_NONE
	};
}

void pass_end(struct pass *pass)
{
	ignored_end(&pass->ignores);
	git_sandbox_close(&pass->merger);
	strv_free(&pass->marked);
	strv_free(&pass->unmerged);
	repositories_forget_indexes(pass->mirror);
}

void pass_dir_close(struct pass_dir *dir)
{
	fd_close(&dir->host_fd);
	fd_close(&dir->upper_fd);
	fd_close(&dir->view_fd);
}

static int open_subdir(int dir_fd, const char *name)
{
	return dir_fd < 0 ? -ENOENT
	                  : dir_open(dir_fd, name, O_PATH | O_DIRECTORY, RESOLVE_NO_SYMLINKS);
}

int pass_open_view(struct pass_dir *dir)
{
	if (dir->view_fd >= 0)
		return 0;
	TRY(pass_open_view(dir->parent));

	const char *name = dir->node->name;
	mode_t mode = dir->node->base.mode & ALLPERMS;
	bool is_new = dir->upper_fd < 0;

	if (is_new && mkdirat(dir->parent->view_fd, name, mode) < 0 && errno != EEXIST)
		return -errno;
	dir->view_fd = open_subdir(dir->parent->view_fd, name);
	if (dir->view_fd < 0)
		return -EBUSY;
	if (!is_new)
		return 0;
	/* This also copies up a directory that the overlay remembers from before it was masked. */
	if (fchmodat(dir->view_fd, ".", mode, 0) < 0)
		return -errno;
	dir->upper_fd = open_subdir(dir->parent->upper_fd, name);
	return dir->upper_fd < 0 ? -EBUSY : 0;
}

static int follow_entry(struct pass *pass, struct pass_dir *dir, const char *name, const char *rest,
                        bool is_revoked);

static int list_host(struct pass *pass, const struct pass_dir *dir, struct strv *names)
{
	struct mirror *mirror = pass->mirror;
	auto_close int real_fd = tree_open(dir->tree, dir->tree->real_fd, dir->path);

	if (real_fd != -ENOENT)
		watch_add(&mirror->host_watch, real_fd, dir->path);

	int result = list_quietly(dir->host_fd, names);

	if (result < 0 && result != -ENOENT)
		return error_set(pass->err, -result, "cannot list %s", dir->path);
	if (dir->is_git || !path_below(dir->path, dir->tree->scope) ||
	    !strv_contains(names, ".git"))
		return 0;
	repository_add(mirror, dir->path);
	return pass_check_tracked_count(pass, dir);
}

static int follow_all(struct pass *pass, struct pass_dir *dir, bool is_revoked)
{
	auto_strv struct strv names = { 0 };

	if (dir->host_fd >= 0)
		TRY(list_host(pass, dir, &names));
	for (size_t i = 0; i < dir->node->child_count; i++)
		strv_add(&names, dir->node->children[i]->name);
	strv_sort_unique(&names);
	for (size_t i = 0; i < names.len; i++) {
		dir->next = &names.items[i + 1];

		int result = follow_entry(pass, dir, names.items[i], "", is_revoked);

		dir->next = NULL;
		TRY(result);
	}
	if (!dir->tree->is_copied && dir->upper_fd >= 0)
		watch_add(&pass->mirror->view_watch, dir->upper_fd, dir->path);
	return 0;
}

/* Follows the relative path in the directory, or all that it holds if the path is empty. */
static int follow_within(struct pass *pass, struct pass_dir *dir, const char *path, bool is_revoked)
{
	if (!*path)
		return follow_all(pass, dir, is_revoked);

	size_t len = strcspn(path, "/");
	auto_free char *name = xstrndup(path, len);

	if (streq(path, ".git") && !dir->is_git && faccessat(dir->host_fd, name, F_OK, 0) == 0)
		repository_add(pass->mirror, dir->path);
	return follow_entry(pass, dir, name, path + len + (path[len] == '/'), is_revoked);
}

struct pass_dir pass_enter(const struct pass *pass, const struct pass_entry *entry)
{
	struct pass_dir *parent = entry->dir;

	return (struct pass_dir){
		.parent = parent,
		.tree = parent->tree,
		.node = node_add(parent->node, entry->name),
		.path = entry->path,
		.host_fd =
			S_ISDIR(entry->st.st_mode) ? open_subdir(parent->host_fd, entry->name) : -1,
		.upper_fd = open_subdir(parent->upper_fd, entry->name),
		.view_fd = -1,
		.depth = parent->depth + 1,
		.is_git = parent->is_git || path_is_git(pass->mirror, entry->path),
		.is_small = parent->is_small || entry->is_small,
	};
}

static bool is_held(const struct pass *pass, const char *path)
{
	return !pass->is_sync && hold_on(pass->mirror, path);
}

/* A directory that the agent has removed comes back only with a new file of the host's. */
static int update_dir(struct pass *pass, struct pass_dir *dir, const struct stat *st)
{
	uint32_t mode = st->st_mode & (S_IFMT | ALLPERMS);
	uint32_t old_mode = dir->node->base.mode;

	if (mode == old_mode)
		return 0;
	base_set(pass->mirror, dir->node, &(struct version){ .mode = mode });
	if (dir->upper_fd < 0 && (old_mode || is_held(pass, dir->path)))
		return 0;
	TRY(pass_open_view(dir));
	if (!old_mode)
		return 0;
	return fchmodat(dir->view_fd, ".", mode & ALLPERMS, 0) < 0 ? -errno : 0;
}

static int follow_dir(struct pass *pass, const struct pass_entry *entry, const char *rest)
{
	auto_pass_dir struct pass_dir dir = pass_enter(pass, entry);
	const struct timespec times[] = { entry->st.st_atim, entry->st.st_mtim };
	bool is_new = !node_is_dir(dir.node);

	TRY(update_dir(pass, &dir, &entry->st));
	/* Another tree is mounted there. */
	if (tree_of(pass->mirror, dir.path) != dir.tree)
		return 0;
	TRY(follow_within(pass, &dir, is_new ? "" : rest, false));
	if (!dir.tree->is_copied)
		utimensat(entry->dir->upper_fd, entry->name, times, AT_SYMLINK_NOFOLLOW);
	else if (is_new)
		strv_add(&pass->mirror->changed, dir.path);
	return 0;
}

/* The directory stays in the view if the agent has files of its own there. */
static int remove_dir(struct pass *pass, const struct pass_entry *entry)
{
	auto_pass_dir struct pass_dir dir = pass_enter(pass, entry);

	TRY(follow_all(pass, &dir, entry->is_revoked));
	if (dir.node->child_count > 0)
		return -EBUSY;
	TRY(mask_cover(dir.tree, entry->dir->node, entry->path));
	if (dir.upper_fd >= 0 && pass_open_view(entry->dir) == 0)
		unlinkat(entry->dir->view_fd, entry->name, AT_REMOVEDIR);
	base_remove(pass->mirror, dir.node);
	strv_add(&pass->mirror->changed, entry->path);
	return 0;
}

static int remove_copy(struct pass *pass, const struct pass_entry *entry)
{
	bool is_dir = node_is_dir(node_child(entry->dir->node, entry->name));
	bool has_additions = pass->has_additions;
	struct pass_entry absent = *entry;

	absent.st = (struct stat){ 0 };
	/* No deletion is kept in the way of something new of the host's. */
	pass->has_additions &= !entry->st.st_mode;

	int result = is_dir ? remove_dir(pass, &absent) : entry_follow_file(pass, &absent);

	pass->has_additions = has_additions;
	return result;
}

static int follow_copied(struct pass *pass, const struct pass_entry *entry, const char *rest)
{
	struct node *parent = entry->dir->node;
	const struct node *node = node_child(parent, entry->name);
	bool is_dir = S_ISDIR(entry->st.st_mode);

	if (!node || node->is_live || !node->base.mode)
		TRY(mask_cover(entry->dir->tree, parent, entry->path));
	if (is_dir ? node_is_file(node) : node_is_dir(node))
		TRY(remove_copy(pass, entry));
	return is_dir ? follow_dir(pass, entry, rest) : entry_follow_file(pass, entry);
}

/*
 * Without root, the kernel cannot copy up a directory whose owner or group is not mapped, as in a
 * repository that a group shares. Git can still add objects if the upper layer has the directories.
 */
static void make_object_dirs(const struct pass_entry *entry)
{
	const struct pass_dir *dir = entry->dir;
	mode_t mode = entry->st.st_mode & ACCESSPERMS;

	if (!dir->tree->is_rootless || dir->tree->is_copied || !dir->is_git ||
	    !streq(entry->name, "objects") ||
	    (entry->st.st_uid != NOBODY && entry->st.st_gid != NOBODY) ||
	    faccessat(dir->host_fd, "objects/.", R_OK, AT_EACCESS) < 0 ||
	    !S_ISDIR(entry->st.st_mode) || mkdirat(dir->upper_fd, "objects", mode) < 0)
		return;
	mkdirat(dir->upper_fd, "objects/info", mode);
	mkdirat(dir->upper_fd, "objects/pack", mode);
	for (unsigned first_byte = 0; first_byte < 256; first_byte++) {
		auto_free char *path = xasprintf("objects/%02x", first_byte);

		mkdirat(dir->upper_fd, path, mode);
	}
}

/* What the agent has changed there stays, and hides the host's. */
static int follow_live(struct pass *pass, struct pass_entry *entry, int kind)
{
	struct node *parent = entry->dir->node;
	const struct node *node = node_child(parent, entry->name);
	int result = 0;

	/* Any base that it has is that of the agent's changes. */
	if (kind == ENTRY_LAZY && node && node->is_lazy)
		return 0;
	entry->is_revoked = true;
	if (node && node->base.mode)
		result = remove_copy(pass, entry);
	node = node_child(parent, entry->name);
	if (!entry->dir->tree->has_lower)
		return result;
	if (!node || !node->is_live) {
		TRY(pass_open_view(entry->dir));
		TRY(mask_show(entry->dir->tree, parent, entry->path));
		make_object_dirs(entry);
	}

	struct node *live = node_child(parent, entry->name);

	live->is_ignored = kind == ENTRY_IGNORED;
	live->is_lazy = kind == ENTRY_LAZY;
	live->sparse_size = kind == ENTRY_SPARSE ? (uint64_t)entry->st.st_size : 0;
	return result;
}

static int follow_absent(struct pass *pass, struct pass_entry *entry, bool is_hidden)
{
	const struct pass_dir *dir = entry->dir;
	const struct node *node = node_child(dir->node, entry->name);

	entry->is_revoked |= is_hidden;
	if (is_hidden || (node && (node->is_live || node->is_merged)))
		TRY(mask_cover(dir->tree, dir->node, entry->path));
	if (node)
		TRY(remove_copy(pass, entry));
	/* A sync is still at work on its repositories. */
	if (streq(entry->name, ".git") && !pass->is_sync)
		repository_remove(pass->mirror, dir->path);
	if (!is_hidden && !dir->is_git)
		mask_drop(dir->tree, dir->node, entry->path);
	return 0;
}

static int follow_kind(struct pass *pass, struct pass_entry *entry, int kind, const char *rest)
{
	if (kind == ENTRY_ABSENT || kind == ENTRY_HIDDEN)
		return follow_absent(pass, entry, kind == ENTRY_HIDDEN);

	int result = kind == ENTRY_COPIED ? follow_copied(pass, entry, rest) : -EACCES;

	return result == -EACCES ? follow_live(pass, entry, kind) : result;
}

static int follow_entry(struct pass *pass, struct pass_dir *dir, const char *name, const char *rest,
                        bool is_revoked)
{
	auto_free char *path = xasprintf("%s/%s", dir->path, name);
	struct pass_entry entry = { dir, path, path_name(path), .is_revoked = is_revoked };
	int kind = entry_examine(pass, &entry);

	TRY(kind);

	int result = follow_kind(pass, &entry, kind, rest);

	if (result == -EBUSY)
		strv_add(&pass->mirror->deferred, path);
	else if (result < 0 && !pass->err->text[0])
		return error_set(pass->err, -result, "cannot copy %s into the session", path);
	return result == -EBUSY ? 0 : result;
}

static int follow_in_tree(struct pass *pass, struct tree *tree, const struct strv *paths)
{
	/* Nothing has looked at a new overlay, and its upper layer is quicker to write. */
	int view_fd = tree->is_copied ? tree->view_fd : tree->upper_fd;
	auto_pass_dir struct pass_dir top = {
		.tree = tree,
		.node = tree->root,
		.path = tree->path,
		.host_fd = tree_open(tree, tree->host_fd, tree->path),
		.upper_fd = tree_open(tree, tree->upper_fd, tree->path),
		.view_fd = tree_open(tree, view_fd, tree->path),
		.is_git = repository_of_git_file(pass->mirror, tree->path),
	};

	if (top.host_fd < 0 || top.upper_fd < 0 || top.view_fd < 0)
		return error_set(pass->err, top.host_fd < 0 ? -top.host_fd : EIO, "cannot open %s",
		                 tree->path);
	for (size_t i = 0; i < paths->len; i++)
		TRY(follow_within(pass, &top, path_below(paths->items[i], tree->path), false));
	tree->is_copied = true;
	return 0;
}

int pass_follow(struct pass *pass, const struct strv *paths)
{
	struct mirror *mirror = pass->mirror;

	pass->err->text[0] = '\0';
	for (size_t i = 0; i < mirror->tree_count; i++) {
		auto_strv struct strv own = { 0 };

		for (size_t j = 0; j < paths->len; j++)
			if (tree_of(mirror, paths->items[j]) == mirror->trees[i])
				strv_add(&own, paths->items[j]);
		paths_keep_topmost(&own);
		if (own.len > 0)
			TRY(follow_in_tree(pass, mirror->trees[i], &own));
	}
	return 0;
}
