#include "session/view/mirror.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/text.h"
#include "container/hide/update.h"
#include "container/layer/closed_dirs.h"
#include "container/worktree.h"
#include "session/view/state.h"

/* Before Linux 6.5, a write through an overlay makes no event in its upper layer. */
static bool upper_layers_have_events(void)
{
	struct utsname system;

	return uname(&system) == 0 && strverscmp(system.release, "6.5") >= 0;
}

int mirror_new(struct mirror **ret_mirror, struct error *err)
{
	struct store store;
	int result = store_open(&store);

	if (result < 0)
		return error_set(err, -result, "cannot make room for the session's base");

	struct mirror *mirror = xmalloc(sizeof(*mirror));

	*mirror = (struct mirror){ .store = store,
		                   .next_rescan = clock_us(),
		                   .host_watch = watch_open(),
		                   .view_watch = upper_layers_have_events()
		                                         ? watch_open()
		                                         : (struct watch){ .fd = -1 } };
	*ret_mirror = mirror;
	return 0;
}

static void tree_detach(struct tree *tree)
{
	int *const fds[] = { &tree->real_fd, &tree->host_fd,  &tree->hiding_fd,
		             &tree->mask_fd, &tree->upper_fd, &tree->view_fd };

	for (size_t i = 0; i < ARRAY_LEN(fds); i++)
		fd_close(fds[i]);
	free(take_ptr(&tree->host_path));
	free(take_ptr(&tree->view_path));
}

void mirror_detach(struct mirror *mirror)
{
	for (size_t i = 0; i < mirror->tree_count; i++)
		tree_detach(mirror->trees[i]);
}

static struct tree *tree_new(const char *path)
{
	struct tree *tree = xmalloc(sizeof(*tree));
	struct node *root = xmalloc(sizeof(*root));

	*root = (struct node){ .name = xstrdup(""), .base.mode = S_IFDIR, .is_merged = true };
	*tree = (struct tree){ xstrdup(path), .real_fd = -1,  .host_fd = -1, .hiding_fd = -1,
		               .mask_fd = -1, .upper_fd = -1, .view_fd = -1, .root = root };
	return tree;
}

static struct tree *find_or_add_tree(struct mirror *mirror, const char *path)
{
	for (size_t i = 0; i < mirror->tree_count; i++)
		if (streq(mirror->trees[i]->path, path))
			return mirror->trees[i];
	mirror->trees = xreallocarray(mirror->trees, mirror->tree_count + 1, sizeof(struct tree *));
	return mirror->trees[mirror->tree_count++] = tree_new(path);
}

static int open_layers(struct tree *tree, const struct mirror_tree *spec)
{
	const struct {
		const char *path;
		int *fd;
	} layers[] = { { spec->real, &tree->real_fd },
		       { spec->reads_real ? spec->real : spec->host, &tree->host_fd },
		       { spec->mask, &tree->mask_fd },
		       { spec->upper, &tree->upper_fd },
		       { spec->view, &tree->view_fd } };

	for (size_t i = 0; i < ARRAY_LEN(layers); i++)
		if ((*layers[i].fd = open(layers[i].path, O_PATH | O_DIRECTORY | O_CLOEXEC)) < 0)
			return -errno;
	return 0;
}

int mirror_attach(struct mirror *mirror, const struct mirror_tree *spec, struct error *err)
{
	struct tree *tree = find_or_add_tree(mirror, spec->path);
	int result = open_layers(tree, spec);
	struct stat st;

	if (result < 0 || fstat(tree->real_fd, &st) < 0)
		return error_set(err, result < 0 ? -result : errno, "cannot open %s", spec->path);
	/* No watch reports that something has been mounted. */
	if (!spec->has_lower || st.st_ino != tree->inode || st.st_dev != tree->device ||
	    spec->has_lower != tree->has_lower || !streq(spec->scope, tree->scope ?: ""))
		strv_add(&mirror->host_watch.paths, tree->path);
	free(tree->scope);
	tree->scope = xstrdup(spec->scope);
	tree->host_path = xstrdup(spec->host);
	tree->view_path = xstrdup(spec->view);
	tree->has_lower = spec->has_lower;
	tree->is_rootless = spec->is_rootless;
	tree->inode = st.st_ino;
	tree->device = st.st_dev;

	auto_free char *top = tree == mirror->trees[0] ? worktree_find_top(spec->path) : NULL;

	if (top)
		repository_add(mirror, top);
	return 0;
}

static void make_absolute(const char *top, struct strv *paths)
{
	for (size_t i = 0; i < paths->len; i++) {
		auto_free char *relative = paths->items[i];

		paths->items[i] = xasprintf("%s/%s", top, relative);
	}
	strv_sort_unique(paths);
}

static void add_missing(const struct strv *paths, const struct strv *sorted, struct strv *missing)
{
	for (size_t i = 0; i < paths->len; i++)
		if (!strv_find_sorted(sorted, paths->items[i]))
			strv_add(missing, paths->items[i]);
}

int mirror_set_hiding(struct mirror *mirror, const char *path, const char *hiding,
                      struct error *err)
{
	struct tree *tree = find_or_add_tree(mirror, path);
	struct strv *stale = &mirror->host_watch.paths;
	auto_strv struct strv was_hidden = tree->hidden;

	strv_add_all(stale, &tree->replaced);
	strv_free(&tree->replaced);
	tree->hidden = (struct strv){ 0 };
	fd_close(&tree->hiding_fd);
	tree->hiding_fd = open(hiding, O_PATH | O_DIRECTORY | O_CLOEXEC);

	int result = hide_layer_list(tree->hiding_fd, "", &tree->hidden, &tree->replaced);

	make_absolute(path, &tree->hidden);
	make_absolute(path, &tree->replaced);
	add_missing(&was_hidden, &tree->hidden, stale);
	add_missing(&tree->hidden, &was_hidden, stale);
	strv_add_all(stale, &tree->replaced);
	return result < 0 ? error_set(err, -result, "cannot list the hidden files of %s", path) : 0;
}

bool mirror_has_closed_dir(const struct mirror *mirror)
{
	auto_strv struct strv paths = { 0 };
	bool found = false;

	list_live(mirror, &paths);
	for (size_t i = 0; i < paths.len && !found; i++) {
		const struct tree *tree = tree_of(mirror, paths.items[i]);
		auto_close int upper_fd = tree_open(tree, tree->upper_fd, paths.items[i]);
		auto_close int real_fd = tree_open(tree, tree->real_fd, paths.items[i]);

		found = upper_fd >= 0 && real_fd >= 0 && closed_dirs_exist(upper_fd, real_fd);
	}
	return found;
}

void mirror_take_notice(struct mirror *mirror, struct buf *out)
{
	buf_add(out, buf_str(&mirror->notice), mirror->notice.len);
	buf_free(&mirror->notice);
}

void mirror_note_activity(struct mirror *mirror)
{
	clock_gettime(CLOCK_REALTIME_COARSE, &mirror->last_active);
}

struct mirror_size mirror_size(const struct mirror *mirror)
{
	return mirror->size;
}

void mirror_trim(struct mirror *mirror)
{
	store_trim(&mirror->store);
}

int mirror_set_base(struct mirror *mirror, const char *path, uint32_t mode, struct bytes content,
                    struct error *err)
{
	struct version version = { 0 };
	int result = mode ? store_add_bytes(&mirror->store, mode, content, &version) : 0;

	if (result == 0)
		result = base_set_at(mirror, path, &version);
	store_release(&mirror->store, &version);
	strv_add(&mirror->restored, path);
	return result < 0 ? error_set(err, -result, "cannot set the base of %s", path) : 0;
}
