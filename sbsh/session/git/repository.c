#include "session/git/repository.h"

#include <fcntl.h>

#include "base/fd.h"
#include "base/text.h"
#include "git/repository.h"
#include "session/view/replace.h"
#include "session/view/state.h"

static const char *const own_state[] = { "HEAD",        "index",        "MERGE_HEAD",
	                                 "REVERT_HEAD", "rebase-merge", "CHERRY_PICK_HEAD",
	                                 "sequencer",   "rebase-apply", "reftable" };
static const char *const common_state[] = { "refs", "packed-refs", "reftable" };

/* The canonical form of the path that the host's file dir/name holds after prefix, or NULL. */
static char *read_pointer(const struct mirror *mirror, const char *dir, const char *name,
                          const char *prefix)
{
	auto_free char *host_dir = mirror_host_path(mirror, dir);
	auto_close int fd = open(host_dir, O_PATH | O_DIRECTORY | O_CLOEXEC);
	auto_free char *path = fd < 0 ? NULL : git_read_pointer(fd, name, prefix);
	auto_free char *full = path ? xasprintf("%s/%s", path[0] == '/' ? "" : dir, path) : NULL;

	return full ? xrealpath(full) : NULL;
}

static char *find_git_dir(const struct mirror *mirror, const char *work_tree)
{
	auto_free char *path = xasprintf("%s/.git", work_tree);

	return read_pointer(mirror, work_tree, ".git", "gitdir: ") ?: xrealpath(path) ?: take_ptr(&path);
}

static size_t position_of(const struct repositories *list, const char *work_tree)
{
	size_t at = 0;

	while (at < list->len && strcmp(list->items[at]->paths.work_tree, work_tree) < 0)
		at++;
	return at;
}

static struct repository *find_or_insert(struct repositories *list, const char *work_tree)
{
	size_t at = position_of(list, work_tree);

	if (at < list->len && streq(list->items[at]->paths.work_tree, work_tree))
		return list->items[at];
	list->items = xreallocarray(list->items, list->len + 1, sizeof(struct repository *));
	memmove(&list->items[at + 1], &list->items[at],
	        (list->len++ - at) * sizeof(struct repository *));
	list->items[at] = xcalloc(1, sizeof(struct repository));
	list->items[at]->paths.work_tree = xstrdup(work_tree);
	return list->items[at];
}

void repository_add(struct mirror *mirror, const char *work_tree)
{
	struct mirror_repository *paths = &find_or_insert(&mirror->repositories, work_tree)->paths;

	if (paths->is_held)
		return;
	free(paths->git_dir);
	free(paths->common_dir);
	paths->git_dir = find_git_dir(mirror, work_tree);
	paths->common_dir =
		read_pointer(mirror, paths->git_dir, "commondir", "") ?: xstrdup(paths->git_dir);
}

static void forget_indexes(struct repository *repository)
{
	git_index_free(&repository->host_index.index);
	git_index_free(&repository->view_index.index);
	repository->host_index.is_read = repository->view_index.is_read = false;
}

void repositories_forget_indexes(struct mirror *mirror)
{
	for (size_t i = 0; i < mirror->repositories.len; i++)
		forget_indexes(mirror->repositories.items[i]);
}

void repository_remove(struct mirror *mirror, const char *work_tree)
{
	struct repositories *list = &mirror->repositories;
	size_t at = position_of(list, work_tree);

	if (at == list->len || !streq(list->items[at]->paths.work_tree, work_tree))
		return;

	auto_free struct repository *repository = list->items[at];

	memmove(&list->items[at], &list->items[at + 1],
	        (--list->len - at) * sizeof(struct repository *));
	forget_indexes(repository);
	strv_free(&repository->unstaged);
	free(repository->pinned);
	free(repository->paths.work_tree);
	free(repository->paths.git_dir);
	free(repository->paths.common_dir);
}

struct repository *repository_of(const struct mirror *mirror, const char *path)
{
	for (size_t i = mirror->repositories.len; i-- > 0;) {
		struct repository *repository = mirror->repositories.items[i];
		const char *below = path_below(path, repository->paths.work_tree);

		if (below && *below)
			return repository;
	}
	return NULL;
}

struct repository *repository_of_git_file(const struct mirror *mirror, const char *path)
{
	struct repository *found = NULL;
	size_t longest = 0;

	for (size_t i = 0; i < mirror->repositories.len; i++) {
		struct repository *repository = mirror->repositories.items[i];
		const struct mirror_repository *paths = &repository->paths;
		const char *dir =
			path_below(path, paths->git_dir) ? paths->git_dir : paths->common_dir;

		if (path_below(path, dir) && strlen(dir) > longest) {
			found = repository;
			longest = strlen(dir);
		}
	}
	return found;
}

bool repository_is_shown(const struct mirror *mirror, const struct repository *repository)
{
	return node_is_dir(tree_node(mirror, repository->paths.git_dir)) &&
	       node_is_dir(tree_node(mirror, repository->paths.common_dir));
}

const struct mirror_repository *mirror_repository(const struct mirror *mirror, size_t index)
{
	for (size_t i = 0; i < mirror->repositories.len; i++)
		if (repository_is_shown(mirror, mirror->repositories.items[i]) && index-- == 0)
			return &mirror->repositories.items[i]->paths;
	return NULL;
}

bool path_is_git(const struct mirror *mirror, const char *path)
{
	const struct tree *tree = tree_of(mirror, path);

	return streq(path_name(path), ".git") ||
	       (tree && strstr(path + strlen(tree->path), "/.git/")) ||
	       repository_of_git_file(mirror, path);
}

bool path_is_lock(const char *path)
{
	return streq(strrchr(path, '.') ?: "", ".lock");
}

static bool is_at_or_below(const char *path, const char *dir, const char *name)
{
	const char *below = path_below(path, dir);
	const char *rest = below ? text_after(below, name) : NULL;

	return rest && (!*rest || *rest == '/');
}

bool repository_is_index(const struct repository *repository, const char *path)
{
	return is_at_or_below(path, repository->paths.git_dir, "index");
}

/* A fetch alone does not keep the repository from following the host. */
bool repository_is_state(const struct repository *repository, const char *path)
{
	const struct mirror_repository *paths = &repository->paths;
	bool is_state = false;

	for (size_t i = 0; i < ARRAY_LEN(own_state); i++)
		is_state |= is_at_or_below(path, paths->git_dir, own_state[i]);
	for (size_t i = 0; i < ARRAY_LEN(common_state); i++)
		is_state |= is_at_or_below(path, paths->common_dir, common_state[i]);
	return is_state && !is_at_or_below(path, paths->common_dir, "refs/remotes");
}

bool repository_is_head(const struct repository *repository, const char *path)
{
	const struct mirror_repository *paths = &repository->paths;

	return is_at_or_below(path, paths->git_dir, "HEAD") ||
	       (is_at_or_below(path, paths->common_dir, "refs/heads") &&
	        !is_at_or_below(path, paths->common_dir, "refs/heads/sbsh"));
}

void repository_list_state(const struct repository *repository, struct strv *paths)
{
	for (size_t i = 0; i < ARRAY_LEN(own_state); i++)
		strv_push(paths, xasprintf("%s/%s", repository->paths.git_dir, own_state[i]));
	for (size_t i = 0; i < ARRAY_LEN(common_state); i++)
		strv_push(paths, xasprintf("%s/%s", repository->paths.common_dir, common_state[i]));
}

const struct git_index *repository_host_index(const struct mirror *mirror,
                                              struct repository *repository)
{
	struct cached_index *cached = &repository->host_index;
	auto_free char *dir =
		cached->is_read ? NULL : mirror_host_path(mirror, repository->paths.git_dir);
	auto_close int fd = dir ? open(dir, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;

	if (fd >= 0)
		git_index_read(fd, &cached->index);
	cached->is_read = true;
	return &cached->index;
}

const struct git_index *repository_view_index(const struct mirror *mirror,
                                              struct repository *repository)
{
	struct cached_index *cached = &repository->view_index;
	const struct tree *tree =
		cached->is_read ? NULL : tree_of(mirror, repository->paths.git_dir);
	auto_close int fd = tree ? tree_open(tree, tree->upper_fd, repository->paths.git_dir) : -1;

	if (fd >= 0)
		git_index_read(fd, &cached->index);
	cached->is_read = true;
	return &cached->index;
}

bool repository_host_tracks(const struct mirror *mirror, const char *path)
{
	struct repository *repository = repository_of(mirror, path);

	return repository && git_index_has(repository_host_index(mirror, repository),
	                                   path_below(path, repository->paths.work_tree));
}

struct stat repository_view_stat(const struct mirror *mirror, const struct repository *repository,
                                 const char *name)
{
	const struct tree *tree = tree_of(mirror, repository->paths.git_dir);
	auto_close int fd = tree ? tree_open(tree, tree->upper_fd, repository->paths.git_dir) : -1;

	return upper_stat(fd, name);
}

bool repository_host_has_staged(const struct mirror *mirror, const char *path,
                                const struct stat *st)
{
	struct repository *repository = repository_of(mirror, path);
	const struct git_entry *entry =
		repository ? git_index_find(repository_host_index(mirror, repository),
	                                    path_below(path, repository->paths.work_tree))
			   : NULL;

	return entry && repository_is_shown(mirror, repository) &&
	       git_entry_has_mtime(entry, st->st_mtim, (uint64_t)st->st_size);
}
