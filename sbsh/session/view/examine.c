/* Decides whether an entry of the host's is copied. */
#include <dirent.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/text.h"
#include "session/git/hold.h"
#include "session/view/pass.h"

/*
 * Small files and trees are copied though git may ignore them, since a directory that holds a live
 * path cannot be renamed. These limit each, and all of a session together.
 */
static const struct mirror_size small = { 200, 4UL << 20 };
static const struct mirror_size all_small = { 5000, 64UL << 20 };
/* A lazy mirror copies nothing else, and stops looking for small trees after so many files. */
static const struct mirror_size all_small_if_lazy = { 300, 4UL << 20 };
#define LAZY_MEASURED_MAX 1500

/* A file with more holes than this is never copied, and so never part of a patch. */
#define HOLE_BYTES_MAX (256L * 1024 * 1024)

/* Directories of git's whose files are named by their content, and so never change. */
static const char *const object_dirs[] = { "objects", "lfs", "annex" };

static bool fits(struct mirror_size size, struct mirror_size limit)
{
	return size.files <= limit.files && size.bytes <= limit.bytes;
}

/* Stops as soon as size is no longer small. */
static void measure(int dir_fd, const char *name, const struct stat *st, struct mirror_size *size)
{
	size->files++;
	size->bytes += S_ISREG(st->st_mode) ? (uint64_t)st->st_size : 0;

	int fd = S_ISDIR(st->st_mode) ? open_quietly(dir_fd, name, O_DIRECTORY) : -1;
	DIR *dir = fd < 0 ? NULL : fdopendir(fd);
	struct stat inner;

	if (!dir) {
		fd_close(&fd);
		return;
	}
	for (const struct dirent *entry; fits(*size, small) && (entry = readdir(dir));)
		if (!streq(entry->d_name, ".") && !streq(entry->d_name, "..") &&
		    fstatat(fd, entry->d_name, &inner, AT_SYMLINK_NOFOLLOW) == 0)
			measure(fd, entry->d_name, &inner, size);
	closedir(dir);
}

static bool take_if_small(struct mirror *mirror, struct pass_entry *entry)
{
	struct mirror_size size = { 0 };

	if (!fits(mirror->unasked, mirror->lazy.is_on ? all_small_if_lazy : all_small) ||
	    (mirror->lazy.is_on && mirror->lazy.measured > LAZY_MEASURED_MAX))
		return false;
	measure(entry->dir->host_fd, entry->name, &entry->st, &size);
	mirror->lazy.measured += size.files;
	entry->is_small = fits(size, small);
	if (entry->is_small) {
		mirror->unasked.files += size.files;
		mirror->unasked.bytes += size.bytes;
	}
	return entry->is_small;
}

static bool is_object_dir(const struct pass_entry *entry)
{
	bool has_name = false;

	for (size_t i = 0; i < ARRAY_LEN(object_dirs); i++)
		has_name |= streq(entry->name, object_dirs[i]);
	return has_name && faccessat(entry->dir->host_fd, "HEAD", F_OK, 0) == 0 &&
	       faccessat(entry->dir->host_fd, "config", F_OK, 0) == 0;
}

/* The copy belongs to the account, so the owner's bits decide whether the agent can read it. */
static bool can_copy(const struct pass_entry *entry)
{
	mode_t mode = entry->st.st_mode;

	if (!S_ISDIR(mode))
		return S_ISLNK(mode) || (S_ISREG(mode) && mode & S_IRUSR);
	return mode & S_IRUSR && mode & S_IXUSR && entry->dir->depth < DEPTH_MAX &&
	       faccessat(entry->dir->host_fd, entry->name, R_OK | X_OK, AT_EACCESS) == 0;
}

static bool is_copied_already(const struct node *node, const struct stat *st)
{
	if (!node || node->is_live)
		return false;
	if (S_ISDIR(st->st_mode))
		return node_is_dir(node);
	return node_is_file(node) &&
	       ((uint64_t)st->st_size <= small.bytes || file_stamp_matches(&node->host, st));
}

static int classify(struct pass *pass, struct pass_entry *entry)
{
	struct mirror *mirror = pass->mirror;
	const struct pass_dir *dir = entry->dir;
	const struct node *node = node_child(dir->node, entry->name);
	const char *scope = dir->tree->scope;

	if (!dir->tree->has_lower || path_below(scope, entry->path))
		return ENTRY_COPIED;
	if (entry->st.st_size - entry->st.st_blocks * S_BLKSIZE > HOLE_BYTES_MAX)
		return ENTRY_SPARSE;
	if (!path_below(entry->path, scope) || (dir->is_git && is_object_dir(entry)))
		return ENTRY_LIVE;
	if (dir->is_git || dir->is_small || is_copied_already(node, &entry->st) ||
	    path_is_git(mirror, entry->path) || path_below(mirror->trees[0]->path, entry->path))
		return ENTRY_COPIED;
	if (mirror->lazy.is_on && !pass->reads_lazy)
		return !(node && node->is_lazy) && take_if_small(mirror, entry) ? ENTRY_COPIED
		                                                                : ENTRY_LAZY;
	if (repository_host_tracks(mirror, entry->path) || hold_on(mirror, entry->path))
		return ENTRY_COPIED;

	bool was_ignored = node && node->is_ignored;

	if (was_ignored && !pass->asks_again)
		return ENTRY_IGNORED;
	if (!was_ignored && take_if_small(mirror, entry))
		return ENTRY_COPIED;

	int is_ignored = ignored_check(&pass->ignores, mirror, entry->path, dir->next, pass->err);

	TRY(is_ignored);
	return is_ignored ? ENTRY_IGNORED : ENTRY_COPIED;
}

static int stat_source(struct pass_entry *entry)
{
	const struct tree *tree = entry->dir->tree;
	bool is_replaced = strv_find_sorted(&tree->replaced, entry->path);
	auto_close int hiding_fd = is_replaced ? tree_open_source(tree, entry->path) : -1;
	int dir_fd = is_replaced ? hiding_fd : entry->dir->host_fd;

	return fstatat(dir_fd, entry->name, &entry->st, AT_SYMLINK_NOFOLLOW) < 0 ? -errno : 0;
}

int entry_examine(struct pass *pass, struct pass_entry *entry)
{
	if (entry->dir->host_fd < 0)
		return ENTRY_ABSENT;
	if (strv_find_sorted(&entry->dir->tree->hidden, entry->path) ||
	    (entry->dir->is_git && path_is_lock(entry->path)))
		return ENTRY_HIDDEN;

	int result = stat_source(entry);

	if (result == -ENOENT)
		return ENTRY_ABSENT;
	if (result < 0 && result != -EACCES)
		return error_set(pass->err, -result, "cannot examine %s", entry->path);
	return result == 0 && can_copy(entry) ? classify(pass, entry) : ENTRY_LIVE;
}
