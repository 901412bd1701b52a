/*
 * `sbsh sync`. The host's HEAD is merged into that of each held repository, and the staged changes
 * are carried over. All of that is worked out first, so a conflict between commits changes nothing.
 * The files are merged apart from that, with the host's as they are.
 */
#include "base/text.h"
#include "session/git/checkout.h"
#include "session/git/hold.h"
#include "session/git/work_merge.h"
#include "session/view/changes.h"
#include "session/view/follow.h"

static const char *const unfinished[] = { "MERGE_HEAD",   "REVERT_HEAD",  "CHERRY_PICK_HEAD",
	                                  "rebase-merge", "rebase-apply", "index.lock" };

/* What is to happen to one repository. Commits are in hex, and "" is none. */
struct plan {
	struct history history;
	char *branch; /* The agent's, or "" for a detached HEAD. */
	char *agents;
	char *base;
	char *hosts;
	char *merged;
	char *was_staged; /* The trees of the index before and after. */
	char *staged;
	bool keeps_head; /* Otherwise HEAD follows the host's. */
	bool was_merged; /* The agent has merged the host's new commits itself. */
};

struct plans {
	struct plan *items;
	size_t len;
};

static void plans_free(struct plans *plans)
{
	FOR_EACH(plan, plans->items, plans->len) {
		char *texts[] = { plan->branch, plan->agents,     plan->base,  plan->hosts,
			          plan->merged, plan->was_staged, plan->staged };

		for (size_t i = 0; i < ARRAY_LEN(texts); i++)
			free(texts[i]);
		history_close(&plan->history);
	}
	free(plans->items);
}

#define auto_plans __attribute__((cleanup(plans_free)))

static int check_mergeable(const struct mirror *mirror, const struct repository *repository,
                           struct error *err)
{
	if (repository_view_stat(mirror, repository, "reftable").st_mode)
		return error_msg(err,
		                 "`sbsh sync` cannot merge into %s, which keeps its refs in a "
		                 "reftable; `sbshctl apply` can still take the work",
		                 repository->paths.git_dir);
	for (size_t i = 0; i < ARRAY_LEN(unfinished); i++)
		if (repository_view_stat(mirror, repository, unfinished[i]).st_mode)
			return error_msg(err,
			                 "git is in the middle of something in %s, which has %s; "
			                 "finish or abort that, and run `sbsh sync` again",
			                 repository->paths.git_dir, unfinished[i]);
	return 0;
}

/* Returns 1, 0 or a negative errno. No commit is the ancestor of every other. */
static int is_ancestor(const struct plan *plan, const char *ancestor, const char *commit)
{
	if (!*ancestor || !*commit)
		return !*ancestor;

	int status = history_run(&plan->history,
	                         GIT_ARGS("merge-base", "--is-ancestor", ancestor, commit), NULL);

	TRY(status);
	return status == 0;
}

static int run_merge(const struct plan *plan, const char *setting, const char *one,
                     const char *other, struct buf *output)
{
	return history_run(&plan->history,
	                   GIT_ARGS("-c", setting, "merge-tree", "--write-tree",
	                            "--allow-unrelated-histories", "--name-only", "--no-messages",
	                            "-z", one, other),
	                   output);
}

/*
 * The output has the tree, and then the conflicted files. Returns 1 if there are any. With
 * directory renames git may abort or drop a file, so that merge only serves to find conflicts.
 */
static int merge_trees(const struct plan *plan, const char *one, const char *other,
                       struct buf *output)
{
	auto_buf struct buf conflicts = { 0 };

	if (run_merge(plan, "merge.directoryRenames=conflict", one, other, &conflicts) != 1)
		return run_merge(plan, "merge.directoryRenames=false", one, other, output);
	buf_add(output, conflicts.data, conflicts.len);
	return 1;
}

static int report_conflict(const struct plan *plan, struct buf *output, struct buf *out)
{
	auto_strv struct strv files = { 0 };

	buf_drop_front(output, strlen(buf_str(output)) + 1);
	git_output_split(output, '\0', &files);
	buf_add_str(out,
	            "sbsh: nothing has changed, since your commits and the host's conflict in: ");
	if (files.len == 0)
		strv_add(&files, "a directory that was renamed");
	add_path_list(plan->history.mirror, &files, out);
	buf_printf(out, "sbsh: run `git merge %s` in ", plan->hosts);
	text_add_visible(out, plan->history.repository->paths.work_tree,
	                 strlen(plan->history.repository->paths.work_tree));
	buf_add_str(out, ", resolve and commit, and then run `sbsh sync` again\n");
	return 1;
}

/* Returns 1 after a conflict. */
static int merge_commits(struct plan *plan, struct buf *out)
{
	bool has_moved = !streq(plan->hosts, plan->base);
	int has_hosts = has_moved ? is_ancestor(plan, plan->hosts, plan->agents) : 1;
	int host_has_ours = has_moved ? is_ancestor(plan, plan->agents, plan->hosts) : 0;
	auto_buf struct buf output = { 0 };

	TRY(has_hosts);
	TRY(host_has_ours);
	plan->was_merged = has_moved && has_hosts && !host_has_ours;
	if (host_has_ours || streq(plan->agents, plan->base))
		plan->merged = xstrdup(plan->hosts);
	else if (has_hosts)
		plan->merged = xstrdup(plan->agents);
	if (plan->merged)
		return 0;

	int status = merge_trees(plan, plan->agents, plan->hosts, &output);

	if (status != 0)
		return status < 0 ? status : report_conflict(plan, &output, out);
	return history_ask(&plan->history,
	                   GIT_ARGS("commit-tree", "-m", "Merge the host's changes", "-p",
	                            plan->agents, "-p", plan->hosts, buf_str(&output)),
	                   &plan->merged);
}

static int commit_on_agents(const struct plan *plan, const char *tree, char **ret_commit)
{
	return history_ask(&plan->history,
	                   GIT_ARGS("commit-tree", "-m", "Stage", tree, *plan->agents ? "-p" : NULL,
	                            plan->agents),
	                   ret_commit);
}

/* Staged changes that conflict with the host's become unstaged, as the files have them too. */
static int merge_index(struct plan *plan)
{
	auto_free char *merged_tree = xasprintf("%s^{tree}", plan->merged);
	auto_free char *ours = NULL;
	auto_free char *theirs = NULL;
	auto_buf struct buf output = { 0 };

	TRY(history_ask(&plan->history, GIT_ARGS("write-tree"), &plan->was_staged));
	plan->staged = xstrdup(plan->was_staged);
	if (streq(plan->merged, plan->agents) || !*plan->merged)
		return 0;
	TRY(commit_on_agents(plan, plan->staged, &ours));
	TRY(commit_on_agents(plan, merged_tree, &theirs));

	int status = merge_trees(plan, ours, theirs, &output);

	TRY(status);
	free(plan->staged);
	plan->staged = xstrdup(status == 0 ? buf_str(&output) : merged_tree);
	return 0;
}

static bool has_switched(const struct plan *plan, const struct mirror_changes *changes)
{
	auto_free char *head = xasprintf("%s/HEAD", plan->history.repository->paths.git_dir);

	for (size_t i = 0; i < changes->len; i++)
		if (streq(changes->items[i].path, head))
			return true;
	return false;
}

/* Returns 1 after a conflict. */
static int make_plan(struct plan *plan, const struct mirror_changes *changes, struct buf *out)
{
	const struct history *history = &plan->history;

	TRY(history_ask(history, GIT_ARGS("symbolic-ref", "-q", "HEAD"), &plan->branch));
	TRY(history_ask(history, GIT_ARGS("rev-parse", "-q", "--verify", "HEAD"), &plan->agents));
	TRY(history_base_head(history, &plan->base));
	TRY(history_host_head(history, &plan->hosts));
	plan->keeps_head = has_switched(plan, changes) || !streq(plan->agents, plan->base);

	int status = merge_commits(plan, out);

	return status != 0 ? status : merge_index(plan);
}

static int make_plans(struct mirror *mirror, struct plans *plans, struct buf *out,
                      struct error *err)
{
	auto_mirror_changes struct mirror_changes changes = { 0 };

	changes_collect(mirror, &changes);
	hold_update(mirror, &changes);
	plans->items = xcalloc(mirror->repositories.len + 1, sizeof(*plans->items));
	for (size_t i = 0; i < mirror->repositories.len; i++) {
		struct repository *repository = mirror->repositories.items[i];

		if (!repository->paths.is_held)
			continue;

		struct plan *plan = &plans->items[plans->len++];

		TRY(check_mergeable(mirror, repository, err));
		TRY(history_open(mirror, repository, &plan->history, err));

		int status = make_plan(plan, &changes, out);

		if (status != 0)
			return status;
	}
	return 0;
}

/* The agent has resolved these files against the host's commit, which so becomes their base. */
static int adopt_merged(const struct plan *plan)
{
	auto_strv struct strv files = { 0 };

	if (!plan->was_merged || !*plan->base || !*plan->hosts)
		return 0;
	TRY(history_diff(&plan->history, plan->base, plan->hosts, &files));
	TRY(checkout_files(&plan->history, "hosts", plan->hosts, &files));
	for (size_t i = 0; i < files.len; i++)
		TRY(checkout_put(&plan->history, "hosts", files.items[i], CHECKOUT_BASE));
	return 0;
}

/* The new index starts as the host's, which knows the new files and what is hidden. */
static int prepare(const struct plan *plan)
{
	struct mirror *mirror = plan->history.mirror;
	auto_free char *index = xasprintf("%s/index", plan->history.repository->paths.git_dir);
	struct version none = { 0 };

	base_set_at(mirror, index, &none);
	return history_save_objects(&plan->history);
}

static int write_line(const struct history *history, const char *dir, const char *name,
                      const char *prefix, const char *text)
{
	struct store *store = &history->mirror->store;
	auto_free char *path = xasprintf("%s/%s", dir, name);
	auto_free char *line = xasprintf("%s%s\n", prefix, text);
	struct version version = { 0 };
	int result = store_add_bytes(store, S_IFREG | 0644, (struct bytes){ line, strlen(line) },
	                             &version);

	if (result == 0)
		result = tree_put(history->mirror, path, &version);
	store_release(store, &version);
	return result < 0 ? error_set(history->err, -result, "cannot write %s", path) : 0;
}

static int move_head(const struct plan *plan)
{
	const struct history *history = &plan->history;
	const struct mirror_repository *paths = &history->repository->paths;

	if (!*plan->branch)
		return write_line(history, paths->git_dir, "HEAD", "", plan->merged);
	if (*plan->merged)
		TRY(write_line(history, paths->common_dir, plan->branch, "", plan->merged));
	return write_line(history, paths->git_dir, "HEAD", "ref: ", plan->branch);
}

static int finish(const struct plan *plan)
{
	const struct history *history = &plan->history;

	if (plan->keeps_head)
		TRY(move_head(plan));
	TRY(history_load_index(history));
	TRY(history_run(history, GIT_ARGS("read-tree", "--reset", "-i", plan->staged), NULL));
	TRY(history_save_index(history));
	history->repository->paths.is_behind = history->repository->is_told = false;
	history->repository->is_pinned = false;
	return 0;
}

/* The pass sees no conflict between a rename and a deletion, or between two renames. */
static void add_unseen_conflicts(struct pass *pass, const struct merge *merge)
{
	if (pass->marked.len == 0 && pass->unmerged.len == 0 && merge->notes.len == 0)
		strv_add_all(&pass->unmerged, &merge->conflicts);
}

static int report(const struct pass *pass, const struct merge *merge, struct buf *out)
{
	for (size_t i = 0; i < merge->notes.len; i++) {
		auto_free char *line = said(merge->notes.items[i]);

		buf_add_str(out, line);
	}
	if (merge->moved.len > 0 && pass->unmerged.len == 0) {
		buf_add_str(out, "sbsh: check that these belong where git has put them: ");
		add_path_list(pass->mirror, &merge->moved, out);
	}
	if (pass->marked.len > 0) {
		buf_add_str(out, "sbsh: resolve the conflicts that are marked in: ");
		add_path_list(pass->mirror, &pass->marked, out);
	}
	if (pass->unmerged.len > 0) {
		buf_add_str(out, "sbsh: the host's changes conflict with yours, which stay, in: ");
		add_path_list(pass->mirror, &pass->unmerged, out);
	}
	return pass->marked.len > 0 || pass->unmerged.len > 0 || merge->notes.len > 0;
}

int mirror_sync(struct mirror *mirror, mirror_save_work *save, void *context, struct buf *out,
                struct error *err)
{
	auto_work struct work work = WORK_NONE;
	auto_merge struct merge merge = { .content_fd = -1 };
	auto_pass struct pass pass = pass_begin(mirror, true, err);
	auto_plans struct plans plans = { 0 };
	int status = make_plans(mirror, &plans, out, err);

	if (status != 0)
		return status;
	for (size_t i = 0; i < plans.len; i++)
		TRY(adopt_merged(&plans.items[i]));
	/* A lazy mirror lacks the base of what the host has changed. */
	if (!mirror->lazy.is_on)
		TRY(save(context, &work, err));
	TRY(work_merge_find(&pass, &work, &merge));
	for (size_t i = 0; i < plans.len; i++)
		TRY(prepare(&plans.items[i]));
	TRY(work_merge_take(&pass, &work, &merge));
	TRY(follow_host(&pass));
	for (size_t i = 0; i < plans.len; i++)
		TRY(finish(&plans.items[i]));
	buf_free(&mirror->notice);
	add_unseen_conflicts(&pass, &merge);
	return report(&pass, &merge, out);
}
