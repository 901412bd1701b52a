#include "session/view/written.h"

#include <fcntl.h>

#include "base/dir.h"
#include "base/fd.h"
#include "base/text.h"
#include "session/view/changes.h"
#include "session/view/replace.h"

#define WATCHED_DIRS_MAX 8192
#define EVENTS_MAX 65536
/* Entries of new directories that one listing looks at. With no watch, every listing does that. */
#define ENTRIES_MAX 250000
#define UNWATCHED_ENTRIES_MAX 1000

struct listing {
	struct mirror *mirror;
	struct written *written;
	struct changed_files *files;
	struct strv in_new_dirs; /* They come last, so that a build hides no edit. */
	size_t entries_left;
	unsigned depth;
};

void written_note_events(struct written *written, const struct strv *paths)
{
	strv_add_all(&written->reported, paths);
	if (written->reported.len < EVENTS_MAX)
		return;
	/* The walk below each directory that is left finds the files again. */
	paths_keep_topmost(&written->reported);
}

void written_note_scan(struct written *written, const struct strv *changed, uint64_t began_at)
{
	strv_add_all(&written->doubted, changed);
	strv_sort_unique(&written->doubted);
	written->scanned_at = began_at;
}

static void add_file(struct listing *self, const char *path, bool is_in_new_dir)
{
	struct strv *list = is_in_new_dir ? &self->in_new_dirs : &self->files->paths;

	self->files->count++;
	if (list->len < CHANGED_PATHS_MAX)
		strv_add(list, path_below(path, self->mirror->trees[0]->path) ?: path);
}

/* A whiteout stands for the deletion of a file that is not copied. */
static struct stat stat_with_whiteouts(int upper_fd, const char *name)
{
	struct stat st;

	if (upper_fd < 0 || fstatat(upper_fd, name, &st, AT_SYMLINK_NOFOLLOW) < 0)
		return (struct stat){ 0 };
	return st;
}

/* Two writes within one tick of the clock leave the same stamp, so an event counts too. */
static bool has_changed_again(const struct listing *self, const struct node *known,
                              const char *path, const struct stat *st)
{
	const struct file_stamp now = file_stamp_of(st);

	return memcmp(&now, &known->view, sizeof(now)) != 0 ||
	       (S_ISREG(st->st_mode) && strv_find_sorted(&self->written->reported, path));
}

static void visit_file(struct listing *self, struct node *known, struct node *base_dir,
                       int upper_fd, const char *path, const struct stat *st)
{
	const struct stat file = S_ISDIR(st->st_mode) ? (struct stat){ 0 } : *st;
	const char *name = path_name(path);
	bool differs =
		!base_matches_view(self->mirror, node_child(base_dir, name), upper_fd, name, &file);

	if (node_is_file(known) ? has_changed_again(self, known, path, &file) : differs)
		add_file(self, path, !base_dir);
	known->view = file_stamp_of(&file);
	known->base.mode = differs ? S_IFREG : 0;
}

/* False if the directory is past a limit. */
static bool watch_new_dir(struct listing *self, struct node *known, int fd, const char *path)
{
	if (fd < 0 || self->entries_left == 0 || self->written->watched_dirs >= WATCHED_DIRS_MAX ||
	    self->depth >= DEPTH_MAX) {
		if (self->written->skipped.len < CHANGED_PATHS_MAX &&
		    !strv_contains(&self->written->skipped, path))
			strv_add(&self->written->skipped, path);
		return false;
	}
	watch_add(&self->mirror->view_watch, fd, path);
	if (!known->base.mode) {
		known->base.mode = S_IFDIR;
		self->written->watched_dirs++;
	}
	return true;
}

static void visit(struct listing *self, struct node *known_dir, struct node *base_dir, int upper_fd,
                  const char *path);

/* fd is negative where the view has no such directory, and base NULL where the base has none. */
static void visit_children(struct listing *self, struct node *known, struct node *base, int fd,
                           const char *path)
{
	auto_strv struct strv names = { 0 };

	if (fd >= 0)
		dir_list(fd, ".", &names);
	if (!base)
		self->entries_left -=
			names.len < self->entries_left ? names.len : self->entries_left;
	for (size_t i = 0; base && i < base->child_count; i++)
		strv_add(&names, base->children[i]->name);
	for (size_t i = 0; i < known->child_count; i++)
		strv_add(&names, known->children[i]->name);
	strv_sort_unique(&names);
	self->depth++;
	for (size_t i = 0; i < names.len; i++) {
		auto_free char *inner = xasprintf("%s/%s", path, names.items[i]);

		visit(self, known, base, fd, inner);
	}
	self->depth--;
}

static void visit(struct listing *self, struct node *known_dir, struct node *base_dir, int upper_fd,
                  const char *path)
{
	const char *name = path_name(path);

	if (streq(name, ".git") || path_is_git(self->mirror, path))
		return;

	const struct stat st = stat_with_whiteouts(upper_fd, name);
	struct node *known = node_add(known_dir, name);
	struct node *base =
		node_is_dir(node_child(base_dir, name)) ? node_child(base_dir, name) : NULL;
	auto_close int fd = S_ISDIR(st.st_mode)
	                            ? dir_open(upper_fd, name, O_PATH | O_DIRECTORY | O_NOFOLLOW, 0)
	                            : -1;

	self->written->watched_dirs -= node_is_dir(known);
	visit_file(self, known, base_dir, upper_fd, path, &st);
	if (base || !S_ISDIR(st.st_mode) || watch_new_dir(self, known, fd, path))
		visit_children(self, known, base, fd, path);
	if (!known->base.mode && known->child_count == 0)
		node_remove(known);
}

static struct node *add_known_dir(struct written *written, const char *path)
{
	auto_free char *names = xstrdup(path);
	struct node *node = written->root;

	for (char *rest = names, *name; (name = strsep(&rest, "/"));)
		if (*name)
			node = node_add(node, name);
	return node;
}

static void visit_path(struct listing *self, const char *path)
{
	const struct tree *tree = tree_of(self->mirror, path);

	if (!tree || !tree->is_copied || streq(path, tree->path) || path_is_git(self->mirror, path))
		return;

	auto_free char *parent = xstrndup(path, (size_t)(path_name(path) - path) - 1);
	auto_close int fd = tree_open(tree, tree->upper_fd, parent);
	struct node *base_dir = tree_node(self->mirror, parent);

	visit(self, add_known_dir(self->written, parent), node_is_dir(base_dir) ? base_dir : NULL,
	      fd, path);
}

/* Adds the topmost paths that were changed at the last listing. They may have been put back. */
static void add_known_paths(const struct node *dir, const char *path, struct strv *paths)
{
	for (size_t i = 0; i < dir->child_count; i++) {
		auto_free char *inner = xasprintf("%s/%s", path, dir->children[i]->name);

		if (dir->children[i]->base.mode)
			strv_add(paths, inner);
		else
			add_known_paths(dir->children[i], inner, paths);
	}
}

static bool has_skipped_dir(struct mirror *mirror)
{
	struct strv *skipped = &mirror->written.skipped;

	for (size_t i = 0; i < skipped->len; i++) {
		const struct tree *tree = tree_of(mirror, skipped->items[i]);
		auto_close int fd = tree ? tree_open(tree, tree->upper_fd, skipped->items[i]) : -1;

		if (fd >= 0)
			return true;
	}
	strv_free(skipped);
	return false;
}

/* Without a watch, the scan that a save has just made will do. */
static void add_unreported_paths(struct mirror *mirror, uint64_t as_of, struct strv *paths)
{
	const struct watch *watch = &mirror->view_watch;
	auto_mirror_changes struct mirror_changes changes = { 0 };

	if (watch->fd >= 0 ? watch->overflowed : mirror->written.scanned_at <= as_of)
		changes_collect(mirror, &changes);
	strv_add_all(paths, &mirror->written.doubted);
	add_known_paths(mirror->written.root, "", paths);
}

static void take_candidates(struct mirror *mirror, uint64_t as_of, struct strv *paths)
{
	struct written *written = &mirror->written;

	changes_drain(mirror);
	if (mirror->view_watch.lost_events)
		add_unreported_paths(mirror, as_of, paths);
	mirror->view_watch.lost_events = false;
	strv_free(&written->doubted);
	strv_sort_unique(&written->reported);
	strv_add_all(paths, &written->reported);
	paths_keep_topmost(paths);
}

void mirror_list_written(struct mirror *mirror, uint64_t as_of, struct changed_files *files)
{
	struct listing self = { .mirror = mirror,
		                .written = &mirror->written,
		                .files = files,
		                .entries_left = mirror->view_watch.fd >= 0
		                                        ? ENTRIES_MAX
		                                        : UNWATCHED_ENTRIES_MAX };
	auto_strv struct strv candidates = { 0 };

	if (mirror->tree_count == 0 || mirror->trees[0]->view_fd < 0)
		return;
	if (!mirror->written.root)
		mirror->written.root = xcalloc(1, sizeof(struct node));
	take_candidates(mirror, as_of, &candidates);
	for (size_t i = 0; i < candidates.len; i++)
		visit_path(&self, candidates.items[i]);
	for (size_t i = 0; i < self.in_new_dirs.len && files->paths.len < CHANGED_PATHS_MAX; i++)
		strv_add(&files->paths, self.in_new_dirs.items[i]);
	files->is_incomplete = has_skipped_dir(mirror);
	strv_free(&self.in_new_dirs);
	strv_free(&mirror->written.reported);
}
