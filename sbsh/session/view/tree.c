/* From absolute paths to the layers of an overlay, and to the base. */
#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/dir.h"
#include "base/fd.h"
#include "base/text.h"
#include "container/hide/git_marks.h"
#include "session/view/replace.h"
#include "session/view/state.h"

#define PAGE_BYTES 4096

struct tree *tree_of(const struct mirror *mirror, const char *path)
{
	struct tree *found = NULL;

	for (size_t i = 0; i < mirror->tree_count; i++) {
		struct tree *tree = mirror->trees[i];

		if (tree->view_fd >= 0 && path_below(path, tree->path) &&
		    (!found || path_below(tree->path, found->path)))
			found = tree;
	}
	return found;
}

struct node *tree_node(const struct mirror *mirror, const char *path)
{
	const struct tree *tree = tree_of(mirror, path);

	return tree ? node_find(tree->root, path_below(path, tree->path)) : NULL;
}

/* Live nodes lie only in merged directories. */
static void list_live_below(const struct node *dir, const char *path, struct strv *paths)
{
	for (size_t i = 0; i < dir->child_count; i++) {
		const struct node *node = dir->children[i];
		auto_free char *inner = node->is_live || node->is_merged
		                                ? xasprintf("%s/%s", path, node->name)
		                                : NULL;

		if (node->is_live)
			strv_add(paths, inner);
		else if (inner)
			list_live_below(node, inner, paths);
	}
}

void list_live(const struct mirror *mirror, struct strv *paths)
{
	for (size_t i = 0; i < mirror->tree_count; i++)
		if (mirror->trees[i]->view_fd >= 0)
			list_live_below(mirror->trees[i]->root, mirror->trees[i]->path, paths);
}

bool tree_shows(const struct mirror *mirror, const char *path)
{
	const struct tree *tree = tree_of(mirror, path);

	return tree && path_below(path, tree->scope) && !git_marks_cover(&tree->hidden, path);
}

int tree_open(const struct tree *tree, int layer_fd, const char *path)
{
	const char *below = path_below(path, tree->path);

	if (!below)
		return -ENOENT;
	return dir_open(layer_fd, *below ? below : ".", O_PATH | O_DIRECTORY,
	                RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS);
}

int tree_open_parent(const struct tree *tree, int layer_fd, const char *path)
{
	auto_free char *parent = xstrndup(path, (size_t)(path_name(path) - path) - 1);

	return tree_open(tree, layer_fd, parent);
}

int tree_open_source(const struct tree *tree, const char *path)
{
	return tree_open_parent(
		tree, strv_find_sorted(&tree->replaced, path) ? tree->hiding_fd : tree->host_fd,
		path);
}

/* Makes the directories that lead to path in the overlay, and opens the last. */
static int tree_make_parents(const struct tree *tree, const char *path)
{
	auto_free char *copy = xstrdup(path_below(path, tree->path));
	auto_close int fd = tree_open(tree, tree->view_fd, tree->path);
	char *rest = copy;

	for (const char *name; fd >= 0 && (name = strsep(&rest, "/")) && rest;) {
		auto_close int parent_fd = take_fd(&fd);

		mkdirat(parent_fd, name, 0755);
		fd = dir_open(parent_fd, name, O_PATH | O_DIRECTORY,
		              RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS);
	}
	return take_fd(&fd);
}

int tree_put(struct mirror *mirror, const char *path, const struct version *version)
{
	const struct tree *tree = tree_of(mirror, path);

	if (!tree)
		return -ENOENT;

	auto_close int view_fd = tree_make_parents(tree, path);
	auto_close int upper_fd = tree_open_parent(tree, tree->upper_fd, path);
	const struct stat old = upper_stat(upper_fd, path_name(path));

	TRY(view_fd);
	if (S_ISDIR(old.st_mode))
		return -EISDIR;
	return replace_file(&mirror->store, &(struct replacement){ view_fd,
	                                                           upper_fd,
	                                                           path_name(path),
	                                                           &old,
	                                                           version,
	                                                           { .tv_nsec = UTIME_NOW } });
}

char *mirror_find_obstacle(const struct mirror *mirror, const char *path, int *ret_dir_fd)
{
	const struct tree *tree = tree_of(mirror, path);

	for (const char *end = tree ? path + strlen(tree->path) : ""; *end;) {
		end = strchrnul(end + 1, '/');

		auto_free char *part = xstrndup(path, (size_t)(end - path));
		auto_close int dir_fd = tree_open_parent(tree, tree->view_fd, part);
		struct stat st;

		if (dir_fd < 0 || fstatat(dir_fd, path_name(part), &st, AT_SYMLINK_NOFOLLOW) < 0)
			break;
		if (S_ISDIR(st.st_mode) != (*end == '/')) {
			*ret_dir_fd = take_fd(&dir_fd);
			return take_ptr(&part);
		}
	}
	return NULL;
}

static uint64_t room_for(const struct version *version)
{
	return roundup(version->size, PAGE_BYTES);
}

void base_set(struct mirror *mirror, struct node *node, struct version *version)
{
	mirror->size.files += (uint64_t)((version->mode != 0) - (node->base.mode != 0));
	mirror->size.bytes += room_for(version) - room_for(&node->base);
	store_release(&mirror->store, &node->base);
	node->base = *version;
	node->host = node->view = (struct file_stamp){ 0 };
	node->has_waited = node->is_deleted = false;
	*version = (struct version){ 0 };
}

static void remove_children(struct mirror *mirror, struct node *node)
{
	while (node->child_count > 0)
		base_remove(mirror, node->children[node->child_count - 1]);
}

void base_remove(struct mirror *mirror, struct node *node)
{
	remove_children(mirror, node);
	base_set(mirror, node, &(struct version){ 0 });
	node_remove(node);
}

int base_set_at(struct mirror *mirror, const char *path, struct version *version)
{
	const struct tree *tree = tree_of(mirror, path);

	if (!tree || streq(path, tree->path))
		return -ENOENT;

	auto_free char *copy = xstrdup(path_below(path, tree->path));
	struct node *node = node_find(tree->root, copy);

	strv_add(&mirror->changed, path);
	strv_add(&mirror->host_watch.paths, path);
	if (!version->mode && !node_is_file(node))
		return 0;
	node = tree->root;
	for (char *rest = copy; rest;) {
		if (!node_is_dir(node))
			base_set(mirror, node, &(struct version){ .mode = S_IFDIR | 0755 });
		node = node_add(node, strsep(&rest, "/"));
	}
	remove_children(mirror, node);
	base_set(mirror, node, version);
	return 0;
}

/* A write sets the time of modification, which a copy has from its original. */
void base_stamp_view(struct node *node, const struct stat *st)
{
	node->view = file_stamp_of(st);
	node->doubts_view = file_is_recent(st->st_mtim);
}

void base_stamp_host(struct node *node, const struct stat *st)
{
	node->host = file_stamp_of(st);
	node->doubts_host = file_is_recent(st->st_ctim);
}

bool base_matches_view(const struct mirror *mirror, struct node *node, int upper_fd,
                       const char *name, const struct stat *st)
{
	if (!node_is_file(node))
		return !st->st_mode || S_ISDIR(st->st_mode);
	if (!node->doubts_view && file_stamp_matches(&node->view, st))
		return true;
	if (!store_matches(&mirror->store, &node->base, upper_fd, name, st))
		return false;
	base_stamp_view(node, st);
	return true;
}

char *mirror_view_path(const struct mirror *mirror, const char *path)
{
	const struct tree *tree = tree_of(mirror, path);

	return tree ? xasprintf("%s%s", tree->view_path, path + strlen(tree->path)) : NULL;
}

const char *mirror_view_top(const struct mirror *mirror, const char *path, const char **ret_rest)
{
	const struct tree *tree = tree_of(mirror, path);

	if (!tree)
		return NULL;
	*ret_rest = path_below(path, tree->path);
	return tree->view_path;
}

char *mirror_host_path(const struct mirror *mirror, const char *path)
{
	const struct tree *tree = tree_of(mirror, path);

	return tree ? xasprintf("%s%s", tree->host_path, path + strlen(tree->path)) : xstrdup(path);
}
