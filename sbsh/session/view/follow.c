/* Which paths to follow before a command, and what has to happen around that. */
#include "session/view/follow.h"

#include <poll.h>

#include "base/clock.h"
#include "base/text.h"
#include "session/git/hold.h"
#include "session/view/changes.h"
#include "session/view/mask.h"

#define LOCK_PATIENCE_MS 2000
#define LOCK_POLL_MS 10
#define NAMED_MAX 10

static void cover_new(const char *path, void *context)
{
	const struct mirror *mirror = context;
	auto_free char *parent = xstrndup(path, (size_t)(path_name(path) - path) - 1);
	struct node *dir = tree_node(mirror, parent);

	if (dir && !node_child(dir, path_name(path)))
		mask_cover(tree_of(mirror, parent), dir, path);
}

int mirror_watch_fd(const struct mirror *mirror)
{
	return mirror->host_watch.fd;
}

void mirror_mask_new(struct mirror *mirror)
{
	bool had_overflowed = mirror->host_watch.overflowed && mirror->host_watch.fd >= 0;

	watch_drain(&mirror->host_watch, cover_new, mirror);
	if (had_overflowed || !mirror->host_watch.overflowed)
		return;
	for (size_t i = 0; i < mirror->tree_count; i++) {
		const struct tree *tree = mirror->trees[i];

		if (tree->view_fd >= 0 && tree->has_lower)
			mask_fill_all(tree, tree->root, tree->path);
	}
}

/* An old lock is that of a commit message being written, or is left over. */
static bool host_git_is_at_work(const struct mirror *mirror)
{
	for (size_t i = 0; i < mirror->repositories.len; i++) {
		auto_free char *lock =
			xasprintf("%s/index.lock", mirror->repositories.items[i]->paths.git_dir);
		struct stat st;

		if (lstat(lock, &st) == 0 && file_is_recent(st.st_ctim))
			return true;
	}
	return false;
}

static void check_linked(struct mirror *mirror)
{
	strv_sort_unique(&mirror->linked);
	for (size_t i = 0; i < mirror->linked.len; i++) {
		const char *path = mirror->linked.items[i];
		const struct node *node = tree_node(mirror, path);
		struct stat st;

		if (node_is_file(node) && (node->doubts_host || lstat(path, &st) < 0 ||
		                           !file_stamp_matches(&node->host, &st)))
			strv_add(&mirror->host_watch.paths, path);
	}
}

bool mirror_is_stale(struct mirror *mirror)
{
	const struct watch *watch = &mirror->host_watch;
	uint64_t deadline = clock_deadline(LOCK_PATIENCE_MS);

	mirror_mask_new(mirror);
	check_linked(mirror);
	if (mirror->deferred.len > 0)
		changes_drain(mirror);
	if (!watch->overflowed && watch->paths.len == 0)
		return mirror->should_retry && mirror->deferred.len > 0;
	/* Half of a checkout would be neither the old repository nor the new. */
	while (host_git_is_at_work(mirror) && clock_ms_until(deadline) > 0)
		poll(NULL, 0, LOCK_POLL_MS);
	mirror_mask_new(mirror);
	return true;
}

bool mirror_has_git_changes(const struct mirror *mirror)
{
	const struct strv *paths = &mirror->host_watch.paths;

	for (size_t i = 0; i < paths->len; i++)
		if (path_is_git(mirror, paths->items[i]))
			return true;
	return false;
}

static void take_paths(struct mirror *mirror, struct strv *paths)
{
	struct watch *watch = &mirror->host_watch;

	for (size_t i = 0; i < watch->paths.len; i++) {
		struct node *node = tree_node(mirror, watch->paths.items[i]);

		if (node)
			node->doubts_host = true;
	}
	for (size_t i = 0; i < mirror->tree_count && watch->overflowed; i++)
		strv_add(paths, mirror->trees[i]->path);
	strv_add_all(paths, &watch->paths);
	strv_add_all(paths, &mirror->deferred);
	strv_free(&watch->paths);
	strv_free(&mirror->deferred);
	watch->overflowed = mirror->should_retry = false;
}

/* The host may have changed its rules, or added an ignored file by force. */
static int review_ignored(struct pass *pass)
{
	const struct mirror *mirror = pass->mirror;
	auto_strv struct strv paths = { 0 };
	bool has_new_index = false;

	for (size_t i = 0; i < mirror->repositories.len; i++)
		has_new_index |= mirror->repositories.items[i]->has_new_index;
	if (has_new_index || pass->rules_changed)
		list_live(mirror, &paths);
	pass->asks_again = pass->rules_changed;
	return pass_follow(pass, &paths);
}

void add_path_list(const struct mirror *mirror, const struct strv *paths, struct buf *out)
{
	for (size_t i = 0; i < paths->len && i < NAMED_MAX; i++) {
		const char *path =
			path_below(paths->items[i], mirror->trees[0]->path) ?: paths->items[i];

		buf_add_str(out, i > 0 ? ", " : "");
		text_add_visible(out, path, strlen(path));
	}
	if (paths->len > NAMED_MAX)
		buf_printf(out, " and %zu more", paths->len - NAMED_MAX);
	buf_add_char(out, '\n');
}

static void tell_unmerged(const struct pass *pass)
{
	struct buf *notice = &pass->mirror->notice;

	if (pass->unmerged.len == 0)
		return;
	buf_add_str(notice, "sbsh: the host has moved on; `sbsh sync` merges its changes to files "
	                    "that you have changed too: ");
	add_path_list(pass->mirror, &pass->unmerged, notice);
}

static void finish_repository(struct mirror *mirror, struct repository *repository)
{
	repository->has_new_index = false;
	if (repository->paths.is_behind && !repository->is_told && mirror->notice.len == 0)
		buf_add_str(&mirror->notice, "sbsh: the host has moved on since you staged or "
		                             "committed; `sbsh sync` merges its changes\n");
	repository->is_told = repository->paths.is_behind;
}

static int follow_paths(struct pass *pass, const struct strv *paths)
{
	bool is_first = !pass->mirror->trees[0]->is_copied;

	TRY(pass_follow(pass, paths));
	if (!is_first)
		TRY(review_ignored(pass));
	tell_unmerged(pass);
	return 0;
}

static bool has_additions(const struct mirror *mirror, const struct mirror_changes *changes)
{
	for (size_t i = 0; i < changes->len; i++) {
		const struct mirror_change *change = &changes->items[i];
		auto_free char *host = mirror_host_path(mirror, change->path);
		struct stat st;

		if (!change->is_git && !change->base_mode && lstat(host, &st) < 0)
			return true;
	}
	return false;
}

int follow_host(struct pass *pass)
{
	struct mirror *mirror = pass->mirror;
	auto_mirror_changes struct mirror_changes changes = { 0 };
	auto_strv struct strv paths = { 0 };

	changes_collect(mirror, &changes);
	hold_update(mirror, &changes);
	take_paths(mirror, &paths);
	pass->has_additions = !pass->is_sync && has_additions(mirror, &changes);

	int result = follow_paths(pass, &paths);

	if (result < 0)
		strv_add_all(&mirror->host_watch.paths, &paths);
	for (size_t i = 0; i < mirror->repositories.len && result == 0; i++)
		finish_repository(mirror, mirror->repositories.items[i]);
	return result;
}

int mirror_follow(struct mirror *mirror, struct error *err)
{
	auto_pass struct pass pass = pass_begin(mirror, false, err);

	return follow_host(&pass);
}
