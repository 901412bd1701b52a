#include "session/view/index_stats.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/text.h"
#include "session/view/replace.h"

static bool describes_base(const struct git_entry *entry, const struct node *node, bool is_hosts)
{
	if (!node_is_file(node) || !node->view.inode ||
	    !git_entry_has_mtime(entry, node->host.mtime, node->base.size))
		return false;
	return !is_hosts || git_entry_has_ctime(entry, node->host.ctime);
}

static void correct(const struct mirror *mirror, const struct repository *repository,
                    struct git_index *index, bool is_hosts)
{
	struct stat st = { .st_uid = geteuid(), .st_gid = getegid() };
	auto_buf struct buf path = { 0 };

	buf_printf(&path, "%s/", repository->paths.work_tree);

	size_t prefix_len = path.len;

	for (size_t i = 0; i < index->len; i++) {
		buf_resize(&path, prefix_len);
		buf_add_str(&path, index->entries[i].path);

		const struct node *node = tree_node(mirror, path.data);

		if (!describes_base(&index->entries[i], node, is_hosts))
			continue;
		st.st_ctim = node->view.ctime;
		st.st_mtim = node->view.mtime;
		st.st_ino = node->view.inode;
		git_entry_set_stat(&index->entries[i], &st);
	}
}

/* Git trusts only entries that are older than the index, so its time is kept. */
static int rewrite(struct mirror *mirror, const struct repository *repository, bool is_hosts,
                   struct version *ret_version)
{
	const char *git_dir = repository->paths.git_dir;
	const struct tree *tree = tree_of(mirror, git_dir);
	auto_close int upper_fd = tree_open(tree, tree->upper_fd, git_dir);
	auto_close int view_fd = tree_open(tree, tree->view_fd, git_dir);
	const struct stat old = upper_stat(upper_fd, "index");
	auto_git_index struct git_index index = { 0 };
	auto_buf struct buf content = { 0 };

	TRY(view_fd);
	TRY(git_index_read(upper_fd, &index));
	correct(mirror, repository, &index, is_hosts);
	git_index_write(&index, &content);
	TRY(store_add_bytes(&mirror->store, old.st_mode,
	                    (struct bytes){ content.data, content.len }, ret_version));
	return replace_file(&mirror->store, &(struct replacement){ view_fd, upper_fd, "index", &old,
	                                                           ret_version, old.st_mtim });
}

int index_stats_from_host(struct mirror *mirror, struct repository *repository)
{
	auto_free char *path = xasprintf("%s/index", repository->paths.git_dir);
	struct node *node = tree_node(mirror, path);
	struct version version = { 0 };
	int result = node_is_file(node) ? rewrite(mirror, repository, true, &version) : -ENOENT;

	if (result == 0) {
		const struct file_stamp host = node->host;

		base_set(mirror, node, &version);
		node->host = host;
	}
	store_release(&mirror->store, &version);
	return result;
}

int index_stats_from_copy(struct mirror *mirror, struct repository *repository)
{
	struct version version = { 0 };
	int result = rewrite(mirror, repository, false, &version);

	store_release(&mirror->store, &version);
	return result;
}
