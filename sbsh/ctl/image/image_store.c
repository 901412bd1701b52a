#include "ctl/image/image_store.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/dir.h"
#include "base/fd.h"
#include "base/text.h"
#include "policy/file/fault.h"

#define LOCK_FILE ".lock"
#define NEW_LINK "link"

static int cannot_change(const struct image_store *image_store, int errnum, struct error *err)
{
	return error_set(err, errnum, "cannot change the images in %s", image_store->path);
}

int image_store_open(bool create, struct image_store *ret_image_store, struct error *err)
{
	auto_strv struct strv stores = { 0 };

	store_list(&stores);

	auto_free char *trees = xasprintf("%s/" STORE_TREES, stores.items[0]);
	int result = create ? dir_create(AT_FDCWD, trees, 0755) : 0;

	ret_image_store->path = xstrdup(stores.items[0]);
	ret_image_store->fd =
		result < 0 ? result : dir_open(AT_FDCWD, ret_image_store->path, O_RDONLY, 0);
	return ret_image_store->fd < 0 ? cannot_change(ret_image_store, -ret_image_store->fd, err)
	                               : 0;
}

void image_store_close(struct image_store *image_store)
{
	free(image_store->path);
	fd_close(&image_store->fd);
}

/* Held to sweep, and to start or name a tree, so that a sweep sees neither half done. */
static int lock(const struct image_store *image_store, struct error *err)
{
	auto_close int fd = openat(image_store->fd, LOCK_FILE, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
	int result = fd < 0 ? -errno : fd_lock(fd, LOCK_EX);

	return result < 0 ? cannot_change(image_store, -result, err) : take_fd(&fd);
}

int image_store_new_tree(const struct image_store *image_store, struct tree *ret_tree,
                         struct error *err)
{
	struct tree *tree = ret_tree;
	auto_close int lock_fd = lock(image_store, err);

	*tree = (struct tree){ xasprintf("%s/" STORE_TREES "/XXXXXX", image_store->path), -1, -1 };
	TRY(lock_fd);
	if (!mkdtemp(tree->path) || (tree->fd = open(tree->path, O_RDONLY | O_CLOEXEC)) < 0 ||
	    (tree->facts_fd = openat(tree->fd, STORE_FACTS, O_RDWR | O_CREAT | O_CLOEXEC, 0644)) <
	            0 ||
	    store_lock_facts(tree->facts_fd, F_RDLCK) < 0)
		return cannot_change(image_store, errno, err);
	return 0;
}

void tree_close(struct tree *tree)
{
	free(tree->path);
	fd_close(&tree->fd);
	fd_close(&tree->facts_fd);
}

int image_store_publish(const struct image_store *image_store, const struct tree *tree,
                        const json_t *facts, const char *image, struct error *err)
{
	auto_free char *name = store_link_name(image);
	auto_free char *target = xasprintf(STORE_TREES "/%s", path_name(tree->path));

	if (json_dumpb(facts, NULL, 0, 0) > STORE_FACTS_MAX)
		return error_msg(err, "the image's variables exceed the limit of %lu bytes",
		                 STORE_FACTS_MAX);
	if (json_dumpfd(facts, tree->facts_fd, 0) < 0 || fchmod(tree->fd, 0755) < 0 ||
	    syncfs(tree->fd) < 0)
		return cannot_change(image_store, errno, err);

	auto_close int lock_fd = lock(image_store, err);

	TRY(lock_fd);
	if (symlinkat(target, tree->fd, NEW_LINK) < 0 ||
	    renameat(tree->fd, NEW_LINK, image_store->fd, name) < 0 || fsync(image_store->fd) < 0)
		return cannot_change(image_store, errno, err);
	return 0;
}

static int list_named_trees(int store_fd, struct strv *trees)
{
	auto_strv struct strv names = { 0 };

	TRY(dir_list(store_fd, ".", &names));
	for (size_t i = 0; i < names.len; i++) {
		char target[PATH_MAX] = "";

		if (readlinkat(store_fd, names.items[i], target, sizeof(target) - 1) > 0)
			strv_add(trees, path_name(target));
		else if (errno != EINVAL && errno != ENOENT)
			return -errno;
	}
	return 0;
}

static int remove_unless_held(int store_fd, const char *id)
{
	auto_free char *tree = xasprintf(STORE_TREES "/%s", id);
	auto_free char *facts = xasprintf("%s/" STORE_FACTS, tree);
	auto_close int fd = openat(store_fd, facts, O_WRONLY | O_CLOEXEC);
	int result = fd < 0 ? -errno : store_lock_facts(fd, F_WRLCK);

	if (result < 0 && result != -ENOENT)
		return result == -EAGAIN ? 0 : result;
	/* The facts go first, so that no command takes up half a tree. */
	TRY(dir_remove(store_fd, facts));
	return dir_remove(store_fd, tree);
}

int image_store_sweep(const struct image_store *image_store, struct error *err)
{
	auto_close int lock_fd = lock(image_store, err);
	auto_strv struct strv named = { 0 };
	auto_strv struct strv trees = { 0 };

	TRY(lock_fd);

	int result = list_named_trees(image_store->fd, &named);

	if (result == 0)
		result = dir_list(image_store->fd, STORE_TREES, &trees);
	for (size_t i = 0; i < trees.len && result == 0; i++)
		if (!strv_contains(&named, trees.items[i]))
			result = remove_unless_held(image_store->fd, trees.items[i]);
	return result < 0 ? error_set(err, -result, "cannot remove old images from %s",
	                              image_store->path)
	                  : 0;
}
