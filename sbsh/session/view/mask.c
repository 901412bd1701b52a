#include "session/view/mask.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/dir.h"
#include "base/fd.h"
#include "base/text.h"
#include "session/view/replace.h"

/* Git makes these and removes them again too quickly for a watch, or obeys them at once. */
static const char *const git_names[] = { "index.lock",  "HEAD.lock",        "config.lock",
	                                 "packed-refs", "packed-refs.lock", "MERGE_HEAD" };

static int white_out(int mask_fd, const char *name)
{
	return mknodat(mask_fd, name, S_IFCHR, 0) < 0 && errno != EEXIST ? -errno : 0;
}

/* Covers all that the host has in a merged directory, but for live nodes and the ways to them. */
static int mask_fill(const struct tree *tree, const struct node *dir, const char *path)
{
	auto_close int mask_fd = tree_open(tree, tree->mask_fd, path);
	auto_close int host_fd = tree_open(tree, tree->host_fd, path);
	auto_strv struct strv names = { 0 };

	TRY(mask_fd);
	/* So the overlay never looks for it in the host's directory, which may have been closed. */
	TRY(white_out(mask_fd, ASIDE));
	if (host_fd >= 0)
		dir_list(host_fd, ".", &names);
	for (size_t i = 0; i < ARRAY_LEN(git_names) && strv_contains(&names, "HEAD"); i++)
		strv_add(&names, git_names[i]);
	for (size_t i = 0; i < names.len; i++) {
		const struct node *node = node_child(dir, names.items[i]);

		if (!node || !(node->is_live || node->is_merged))
			TRY(white_out(mask_fd, names.items[i]));
	}
	return 0;
}

void mask_fill_all(const struct tree *tree, const struct node *dir, const char *path)
{
	mask_fill(tree, dir, path);
	for (size_t i = 0; i < dir->child_count; i++) {
		const struct node *child = dir->children[i];
		auto_free char *inner =
			child->is_merged ? xasprintf("%s/%s", path, child->name) : NULL;

		if (inner)
			mask_fill_all(tree, child, inner);
	}
}

static void clear_flags(struct node *node)
{
	for (size_t i = 0; node->is_merged && i < node->child_count; i++)
		clear_flags(node->children[i]);
	node->is_merged = node->is_live = node->is_ignored = node->is_lazy = false;
}

/* Empties the name's place in the mask, and returns the descriptor of its directory there. */
static int clear_place(const struct tree *tree, struct node *dir, const char *path)
{
	auto_close int fd = tree_open_parent(tree, tree->mask_fd, path);
	struct node *node = node_child(dir, path_name(path));

	TRY(fd);
	TRY(dir_remove(fd, path_name(path)));
	if (node)
		clear_flags(node);
	return take_fd(&fd);
}

int mask_cover(const struct tree *tree, struct node *dir, const char *path)
{
	const struct node *node = node_child(dir, path_name(path));

	if (!dir->is_merged)
		return 0;

	auto_close int fd = node && (node->is_live || node->is_merged)
	                            ? clear_place(tree, dir, path)
	                            : tree_open_parent(tree, tree->mask_fd, path);

	TRY(fd);
	return white_out(fd, path_name(path));
}

/* Puts the directory that holds path in the mask, and those that lead to it. */
static int merge_parent(const struct tree *tree, struct node *dir, const char *path)
{
	if (dir->is_merged)
		return 0;

	auto_free char *dir_path = xstrndup(path, (size_t)(path_name(path) - path) - 1);

	TRY(merge_parent(tree, dir->parent, dir_path));

	auto_close int fd = clear_place(tree, dir->parent, dir_path);

	TRY(fd);
	if (mkdirat(fd, dir->name, 0755) < 0)
		return -errno;
	dir->is_merged = true;
	return mask_fill(tree, dir, dir_path);
}

int mask_show(const struct tree *tree, struct node *dir, const char *path)
{
	TRY(merge_parent(tree, dir, path));

	auto_close int fd = clear_place(tree, dir, path);

	TRY(fd);
	node_add(dir, path_name(path))->is_live = true;
	return 0;
}

void mask_drop(const struct tree *tree, const struct node *dir, const char *path)
{
	auto_close int fd = dir->is_merged ? tree_open_parent(tree, tree->mask_fd, path) : -1;

	if (fd >= 0)
		unlinkat(fd, path_name(path), 0);
}
