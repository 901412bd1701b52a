#include "session/git/checkout.h"

#include "base/dir.h"
#include "base/fd.h"
#include "base/text.h"

#define LFS_POINTER_BYTES_MAX 1024
#define LFS_POINTER "version https://git-lfs.github.com/spec/v1\noid sha256:"
#define LFS_ID_DIGITS 64

int checkout_files(const struct history *history, const char *side, const char *tree,
                   const struct strv *files)
{
	auto_free char *prefix = xasprintf("--prefix=%s/", side);
	auto_buf struct buf input = { 0 };

	if (files->len == 0)
		return 0;
	if (tree)
		TRY(history_run(history, GIT_ARGS("read-tree", tree), NULL));
	for (size_t i = 0; i < files->len; i++)
		buf_add(&input, files->items[i], strlen(files->items[i]) + 1);

	const struct git_command command = {
		.args = GIT_ARGS("checkout-index", "-q", "-f", "-z", prefix, "--stdin"),
		.input = buf_bytes(&input),
	};

	TRY(history_command(history, command));
	return 0;
}

/* Git runs no filter here, so it leaves a pointer in place of a file of Git LFS. */
static int resolve_lfs_pointer(const struct history *history, struct version *version)
{
	struct store *store = &history->mirror->store;
	const char *common_dir = history->repository->paths.common_dir;
	const struct tree *tree = tree_of(history->mirror, common_dir);
	auto_buf struct buf text = { 0 };
	struct version content = { 0 };

	if (S_ISREG(version->mode) && version->size <= LFS_POINTER_BYTES_MAX)
		TRY(store_read(store, version, &text));

	const char *id = text_after(buf_str(&text), LFS_POINTER);

	if (!id || strspn(id, "0123456789abcdef") != LFS_ID_DIGITS)
		return 0;

	auto_free char *path = xasprintf("lfs/objects/%.2s/%.2s/%.64s", id, id + 2, id);
	auto_close int common_fd = tree_open(tree, tree->view_fd, common_dir);

	TRY(store_add_below(store, common_fd, path, &content));
	if (content.mode) {
		content.mode = version->mode;
		store_release(store, version);
		*version = content;
	}
	return 0;
}

static int read_version(const struct history *history, const char *side, const char *file,
                        struct version *version)
{
	auto_free char *path = xasprintf(HISTORY_WORK_TREE "/%s/%s", side, file);

	TRY(store_add_below(&history->mirror->store, history->sandbox.scratch_fd, path, version));
	return resolve_lfs_pointer(history, version);
}

/* The agent makes its own trees and index, with any path in them. */
static char *find_shown(const struct history *history, const char *file)
{
	auto_free char *framed = xasprintf("/%s/", file);
	auto_free char *path = xasprintf("%s/%s", history->repository->paths.work_tree, file);

	if (strstr(framed, "//") || strstr(framed, "/./") || strstr(framed, "/../") ||
	    !tree_shows(history->mirror, path) || path_is_git(history->mirror, path))
		return NULL;
	return take_ptr(&path);
}

/* What is in the way is the host's, unless the saved work has a path in it. */
static void clear_way(const struct mirror *mirror, const char *path)
{
	auto_close int dir_fd = -1;
	auto_free char *obstacle = mirror_find_obstacle(mirror, path, &dir_fd);

	if (!obstacle)
		return;
	for (size_t i = 0; i < mirror->restored.len; i++)
		if (path_below(mirror->restored.items[i], obstacle))
			return;
	dir_remove(dir_fd, path_name(obstacle));
}

static int put(struct mirror *mirror, const char *path, struct version *version, unsigned targets)
{
	if (targets & CHECKOUT_VIEW && version->mode)
		clear_way(mirror, path);

	int result = targets & CHECKOUT_VIEW ? tree_put(mirror, path, version) : 0;

	if (result == -ENOTDIR || result == -EISDIR || result == -ELOOP)
		return 0;
	TRY(result);
	return targets & CHECKOUT_BASE ? base_set_at(mirror, path, version) : 0;
}

int checkout_put(const struct history *history, const char *side, const char *file,
                 unsigned targets)
{
	auto_free char *path = find_shown(history, file);
	struct version version = { 0 };

	if (!path)
		return 0;

	int result = read_version(history, side, file, &version);

	if (result == 0)
		result = put(history->mirror, path, &version, targets);
	store_release(&history->mirror->store, &version);
	return result < 0 ? error_set(history->err, -result, "cannot check out %s", path) : 0;
}
