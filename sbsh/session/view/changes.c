#include "session/view/changes.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/dir.h"
#include "base/fd.h"
#include "base/text.h"
#include "session/git/hold.h"
#include "session/view/replace.h"

/* Looking at every file takes at most this share of the time. */
#define RESCAN_REST_FACTOR 50
/* Past this size it rests for a minute more, and no `sbsh diff` waits for it. */
#define SMALL_FILES_MAX 1000
#define LARGE_REST_US (60ULL * 1000 * 1000)
/* Past the end of the store, where reading fails. */
#define NO_CONTENT (1ULL << 62)

struct scan {
	struct mirror *mirror;
	struct mirror_changes *changes;
	bool lists_unchanged;
	unsigned depth;
};

static bool is_sparse(const struct node *node)
{
	return node && node->is_live && node->sparse_size > 0;
}

static void add_change(const struct scan *scan, const char *path, const struct node *node,
                       bool is_new_dir)
{
	struct mirror_changes *changes = scan->changes;
	struct version base = node_is_file(node) ? node->base : (struct version){ 0 };

	if (is_sparse(node))
		base = (struct version){ S_IFREG | 0644, NO_CONTENT, node->sparse_size };

	/* The array doubles whenever its length reaches a power of two. */
	if ((changes->len & (changes->len - 1)) == 0)
		changes->items = xreallocarray(changes->items, 2 * changes->len + 1,
		                               sizeof(*changes->items));
	changes->items[changes->len++] = (struct mirror_change){
		xstrdup(path), base.mode,  base.size,
		base.offset,   is_new_dir, path_is_git(scan->mirror, path),
	};
}

static void scan_entry(struct scan *scan, struct node *dir, int upper_fd, const char *path);

/* fd is negative where the view has no such directory, and node NULL where the base has none. */
static void scan_dir(struct scan *scan, struct node *node, int fd, const char *path)
{
	auto_strv struct strv names = { 0 };

	if (fd >= 0 && node)
		watch_add(&scan->mirror->view_watch, fd, path);
	if (fd >= 0)
		dir_list(fd, ".", &names);
	for (size_t i = 0; node && i < node->child_count; i++)
		strv_add(&names, node->children[i]->name);
	strv_sort_unique(&names);
	scan->depth++;
	for (size_t i = 0; i < names.len; i++) {
		auto_free char *inner = xasprintf("%s/%s", path, names.items[i]);

		scan_entry(scan, node, fd, inner);
	}
	scan->depth--;
}

static void scan_entry(struct scan *scan, struct node *dir, int upper_fd, const char *path)
{
	const char *name = path_name(path);
	struct node *node = node_child(dir, name);
	const struct stat st = upper_stat(upper_fd, name);
	bool is_new_dir = S_ISDIR(st.st_mode) && !node_is_dir(node);
	bool is_opened = is_new_dir && scan->depth < DEPTH_MAX && path_is_git(scan->mirror, path);
	bool is_file = node_is_file(node) || (st.st_mode && !S_ISDIR(st.st_mode));

	if ((is_new_dir && !is_opened) || (is_file && scan->lists_unchanged) ||
	    (is_sparse(node) && faccessat(upper_fd, name, F_OK, AT_SYMLINK_NOFOLLOW) == 0) ||
	    !base_matches_view(scan->mirror, node, upper_fd, name, &st))
		add_change(scan, path, node, is_new_dir && !is_opened);
	/* It has no watch, and may be empty as yet. */
	if (is_opened)
		strv_add(&scan->mirror->changed, path);
	else if (!node_is_dir(node))
		return;

	auto_close int fd = S_ISDIR(st.st_mode)
	                            ? dir_open(upper_fd, name, O_PATH | O_DIRECTORY | O_NOFOLLOW, 0)
	                            : -1;

	scan_dir(scan, is_opened ? NULL : node, fd, path);
}

/* Cuts path after the first component that is not a directory of the base. */
static void cut_to_known(const struct tree *tree, char *path)
{
	struct node *node = tree->root;
	char *name = path + strlen(tree->path);

	for (char *slash; *name && (slash = strchr(++name, '/'));) {
		*slash = '\0';
		if (!node_is_dir(node = node_child(node, name)))
			return;
		*slash = '/';
		name = slash;
	}
}

static void scan_path(struct scan *scan, const char *path)
{
	const struct tree *tree = tree_of(scan->mirror, path);

	if (!tree || !tree->is_copied)
		return;
	if (streq(path, tree->path)) {
		scan_dir(scan, tree->root, tree->upper_fd, path);
		return;
	}

	auto_free char *parent = xstrndup(path, (size_t)(path_name(path) - path) - 1);
	auto_close int fd = tree_open(tree, tree->upper_fd, parent);

	scan_entry(scan, tree_node(scan->mirror, parent), fd, path);
}

void changes_add_all(struct mirror *mirror, const char *path, struct mirror_changes *changes)
{
	scan_path(&(struct scan){ .mirror = mirror, .changes = changes, .lists_unchanged = true },
	          path);
}

void changes_drain(struct mirror *mirror)
{
	struct watch *watch = &mirror->view_watch;

	mirror->should_retry |= watch_drain(watch, NULL, NULL);
	for (size_t i = 0; i < watch->paths.len; i++) {
		struct node *node = tree_node(mirror, watch->paths.items[i]);

		if (node)
			node->doubts_view = true;
	}
	written_note_events(&mirror->written, &watch->paths);
	strv_add_all(&mirror->changed, &watch->paths);
	strv_free(&watch->paths);
	strv_sort_unique(&mirror->changed);
}

/* A directory stands for all below it, but not for another tree there. */
static void list_candidates(struct mirror *mirror, const struct tree *tree, struct strv *paths)
{
	if (mirror->view_watch.overflowed)
		strv_add(paths, tree->path);
	for (size_t i = 0; i < mirror->changed.len; i++) {
		if (tree_of(mirror, mirror->changed.items[i]) != tree)
			continue;
		strv_add(paths, mirror->changed.items[i]);
		cut_to_known(tree, paths->items[paths->len - 1]);
	}
	paths_keep_topmost(paths);
}

void changes_collect(struct mirror *mirror, struct mirror_changes *changes)
{
	struct scan scan = { .mirror = mirror, .changes = changes };
	auto_strv struct strv candidates = { 0 };
	uint64_t began = clock_thread_us();
	uint64_t began_at = clock_us();

	changes_drain(mirror);
	for (size_t i = 0; i < mirror->tree_count; i++) {
		auto_strv struct strv paths = { 0 };

		list_candidates(mirror, mirror->trees[i], &paths);
		strv_add_all(&candidates, &paths);
	}
	strv_free(&mirror->changed);
	for (size_t i = 0; i < candidates.len; i++)
		scan_path(&scan, candidates.items[i]);
	for (size_t i = 0; i < changes->len; i++)
		strv_add(&mirror->changed, changes->items[i].path);
	if (mirror->view_watch.overflowed) {
		mirror->next_rescan = clock_us() + RESCAN_REST_FACTOR * (clock_thread_us() - began);
		written_note_scan(&mirror->written, &mirror->changed, began_at);
	}
	mirror->view_watch.overflowed = false;
}

bool mirror_doubt_view(struct mirror *mirror, enum mirror_doubt when)
{
	bool is_small = mirror->size.files <= SMALL_FILES_MAX;
	bool is_due = clock_us() >= mirror->next_rescan + (is_small ? 0 : LARGE_REST_US);

	mirror->view_watch.overflowed |=
		when == DOUBT_ALWAYS || (is_due && (is_small || when == DOUBT_IF_DUE));
	return mirror->view_watch.overflowed;
}

static int compare_changes(const void *one, const void *other)
{
	return strcmp(((const struct mirror_change *)one)->path,
	              ((const struct mirror_change *)other)->path);
}

/* Neither a lock of git's is work, nor an index that only `git status` has rewritten. */
static bool is_passing(const struct mirror *mirror, const struct mirror_change *change)
{
	const struct repository *repository =
		change->is_git ? repository_of_git_file(mirror, change->path) : NULL;

	return (change->is_git && path_is_lock(change->path)) ||
	       (repository && !repository->paths.is_held &&
	        repository_is_index(repository, change->path));
}

static void sort_and_prune(const struct mirror *mirror, struct mirror_changes *changes)
{
	size_t kept = 0;

	if (changes->len > 0)
		qsort(changes->items, changes->len, sizeof(*changes->items), compare_changes);
	for (size_t i = 0; i < changes->len; i++) {
		struct mirror_change *change = &changes->items[i];

		if ((kept > 0 && streq(change->path, changes->items[kept - 1].path)) ||
		    is_passing(mirror, change))
			free(change->path);
		else
			changes->items[kept++] = *change;
	}
	changes->len = kept;
}

static void list_shared_indexes(const struct mirror *mirror, const char *git_dir,
                                struct strv *paths)
{
	const struct node *dir = tree_node(mirror, git_dir);

	for (size_t i = 0; i < dir->child_count; i++)
		if (text_after(dir->children[i]->name, "sharedindex."))
			strv_push(paths, xasprintf("%s/%s", git_dir, dir->children[i]->name));
}

/* The host may move on, so what a held repository cannot get back from git is listed too. */
int mirror_list_changes(struct mirror *mirror, struct mirror_changes *changes, struct error *err)
{
	auto_strv struct strv held = { 0 };

	if (mirror->tree_count == 0 || mirror->trees[0]->view_fd < 0)
		return error_msg(err, "the session has no view of its workspace");
	changes_collect(mirror, changes);
	hold_update(mirror, changes);
	repositories_forget_indexes(mirror);
	for (size_t i = 0; i < mirror->repositories.len; i++) {
		const struct repository *repository = mirror->repositories.items[i];

		if (!repository->paths.is_held)
			continue;
		repository_list_state(repository, &held);
		strv_add_all(&held, &repository->unstaged);
		list_shared_indexes(mirror, repository->paths.git_dir, &held);
	}
	for (size_t i = 0; i < held.len; i++)
		changes_add_all(mirror, held.items[i], changes);
	sort_and_prune(mirror, changes);
	return 0;
}

void mirror_changes_free(struct mirror_changes *changes)
{
	for (size_t i = 0; i < changes->len; i++)
		free(changes->items[i].path);
	free(changes->items);
	*changes = (struct mirror_changes){ 0 };
}

int mirror_read_base(const struct mirror *mirror, const struct mirror_change *change,
                     struct buf *out)
{
	const struct version base = { change->base_mode, change->base_offset, change->base_size };

	return store_read(&mirror->store, &base, out);
}
