/* The limit on what a session copies. */
#include <fcntl.h>
#include <unistd.h>

#include "base/text.h"
#include "session/view/pass.h"

static int refuse(const struct pass *pass, const struct tree *tree)
{
	error_format(pass->err, 0,
	             "%s is too large for `writes`: it has over %d files or %llu GiB that git does "
	             "not ignore; list large directories in .gitignore or `hide`, or choose a "
	             "smaller workspace",
	             tree->scope, MIRROR_FILES_MAX, MIRROR_BYTES_MAX >> 30);
	return -EFBIG;
}

int entry_check_size(const struct pass *pass, const struct pass_entry *entry)
{
	const struct mirror *mirror = pass->mirror;
	const struct node *node = node_child(entry->dir->node, entry->name);
	uint64_t others = mirror->size.bytes - (node ? node->base.size : 0);

	if (mirror->size.files < MIRROR_FILES_MAX &&
	    others + (uint64_t)entry->st.st_size <= MIRROR_BYTES_MAX)
		return 0;
	return refuse(pass, entry->dir->tree);
}

int pass_check_tracked_count(const struct pass *pass, const struct pass_dir *dir)
{
	const struct mirror *mirror = pass->mirror;
	auto_free char *git_dir = xasprintf("%s/.git", dir->path);
	struct repository *repository = repository_of(mirror, git_dir);

	if (!repository || dir->tree->is_copied || mirror->lazy.is_on)
		return 0;

	const struct git_index *index = repository_host_index(mirror, repository);
	size_t count = 0;

	for (size_t i = 0; index->len > MIRROR_FILES_MAX && i < index->len; i++) {
		const char *file = index->entries[i].path;
		auto_free char *path = xasprintf("%s/%s", dir->path, file);

		count += tree_shows(mirror, path) && faccessat(dir->host_fd, file, F_OK, 0) == 0;
		if (count > MIRROR_FILES_MAX)
			return refuse(pass, dir->tree);
	}
	return 0;
}
