#include "work/apply/branches.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/text.h"

#define HEADS "refs/heads/"
#define OURS "sbsh/"
#define DETACHED "detached"
#define ALTERNATIVES_MAX 1000

/* The person's branches, as lists that run side by side. */
struct existing {
	struct strv names;
	struct strv tips;
	struct strv checked_out; /* Some of the names. */
};

static void existing_free(struct existing *existing)
{
	strv_free(&existing->names);
	strv_free(&existing->tips);
	strv_free(&existing->checked_out);
}

static int list_existing(const struct commits *commits, struct existing *existing,
                         struct error *err)
{
	auto_strv struct strv lines = { 0 };

	TRY(host_repository_git(commits->sandbox, commits->repository,
	                        GIT_ARGS("for-each-ref",
	                                 "--format=%(refname:lstrip=2) %(objectname) "
	                                 "%(if)%(worktreepath)%(then)in use%(end)",
	                                 HEADS "sbsh"),
	                        "", &lines, err));
	for (size_t i = 0; i < lines.len; i++) {
		char *rest = lines.items[i];
		const char *name = strsep(&rest, " ");

		strv_add(&existing->names, name);
		strv_add(&existing->tips, strsep(&rest, " ") ?: "");
		if (rest && *rest)
			strv_add(&existing->checked_out, name);
	}
	return 0;
}

/* 1 or 0, or a negative errno. */
static int is_ancestor(const struct commits *commits, const char *old, const char *new,
                       struct error *err)
{
	auto_free char *count = NULL;

	TRY(commits_git(commits,
	                (struct git_command){
				.args = GIT_ARGS("rev-list", "--count", "-1", old, "--not", new) },
	                &count, err));
	return streq(count, "0");
}

static void plan_move(struct branches *branches, const char *name, const char *old, const char *new)
{
	strv_add(&branches->moved, name);
	if (old) {
		buf_printf(&branches->forward, "update " HEADS "%s %s %s\n", name, new, old);
		buf_printf(&branches->back, "update " HEADS "%s %s %s\n", name, old, new);
	} else {
		buf_printf(&branches->forward, "create " HEADS "%s %s\n", name, new);
		buf_printf(&branches->back, "delete " HEADS "%s %s\n", name, new);
	}
}

/* Git cannot have both a/b and a/b/c. */
static bool clashes(const struct strv *names, const char *name)
{
	for (size_t i = 0; i < names->len; i++)
		if (path_below(name, names->items[i]) || path_below(names->items[i], name))
			return true;
	return false;
}

/* 1 if the name can hold tip without losing a commit or moving under someone's checkout. */
static int try_name(struct branches *branches, const struct existing *existing, const char *name,
                    const char *tip, struct error *err)
{
	const char *old = NULL;

	for (size_t i = 0; i < existing->names.len; i++)
		if (streq(existing->names.items[i], name))
			old = existing->tips.items[i];
	if (clashes(&branches->moved, name) || (!old && clashes(&existing->names, name)))
		return 0;
	if (old) {
		int holds_tip = is_ancestor(&branches->commits, tip, old, err);

		if (holds_tip != 0 || strv_contains(&existing->checked_out, name))
			return holds_tip;

		int leads_to_tip = is_ancestor(&branches->commits, old, tip, err);

		if (leads_to_tip <= 0)
			return leads_to_tip;
	}
	plan_move(branches, name, old, tip);
	return 1;
}

/* sbsh/a/b, or else sbsh/a-b-2, sbsh/a-b-3 and so on. */
static int choose_name(struct branches *branches, const struct existing *existing,
                       const char *source, const char *tip, struct error *err)
{
	auto_free char *stem =
		xstrdup(streq(source, "HEAD") ? DETACHED : text_after(source, OURS) ?: source);

	for (int number = 1; number < ALTERNATIVES_MAX; number++) {
		auto_free char *name = number == 1 ? xasprintf(OURS "%s", stem)
		                                   : xasprintf(OURS "%s-%d", stem, number);
		int result = try_name(branches, existing, name, tip, err);

		if (result != 0)
			return result;
		for (char *slash; (slash = strchr(stem, '/'));)
			*slash = '-';
	}
	return error_msg(err,
	                 "no name under " OURS " is free for the branch %s; rename a branch "
	                 "called sbsh, or delete old ones",
	                 source);
}

/* Whether HEAD has something that no branch brings: commits, or a submodule's new position. */
static int is_detached_work(const struct branches *branches, const char *head, struct error *err)
{
	for (size_t i = 0; i < branches->tips.len; i++) {
		if (streq(branches->sources.items[i], "HEAD"))
			continue;

		int is_on_branch =
			is_ancestor(&branches->commits, head, branches->tips.items[i], err);

		if (is_on_branch != 0)
			return is_on_branch < 0 ? is_on_branch : 0;
	}
	return 1;
}

static int choose_names(struct branches *branches, bool head_is_new, struct error *err)
{
	__attribute__((cleanup(existing_free))) struct existing existing = { 0 };

	TRY(list_existing(&branches->commits, &existing, err));
	for (size_t i = 0; i < branches->tips.len; i++) {
		const char *source = branches->sources.items[i];
		const char *tip = branches->tips.items[i];
		int is_wanted = !streq(source, "HEAD") ? 1
		                : head_is_new          ? is_detached_work(branches, tip, err)
		                                       : 0;

		TRY(is_wanted);
		if (is_wanted)
			TRY(choose_name(branches, &existing, source, tip, err));
	}
	return 0;
}

/* Both go into lines of git's input. Git judges the rest of a name. */
static bool is_well_formed(const struct work_ref *ref)
{
	for (const char *next = ref->name; *next; next++)
		if ((unsigned char)*next <= ' ')
			return false;
	return ref->work[strspn(ref->work, "0123456789abcdef")] == '\0';
}

/* Returns where the agent's HEAD has moved to, if anywhere. */
static const char *collect(struct branches *branches, const struct work *work, struct strv *notes)
{
	const struct host_repository *repository = branches->commits.repository;
	const char *head = "";

	FOR_EACH(ref, work->refs, work->ref_count) {
		bool is_head = streq(ref->name, "HEAD");
		const char *source = is_head ? ref->name : text_after(ref->name, HEADS);

		if (!streq(ref->repository, repository->name) || !work_ref_is_pending(ref) ||
		    (is_head && !repository->git_dir))
			continue;
		if (!source || !repository->git_dir || !is_well_formed(ref)) {
			strv_push(notes, xasprintf("%s stays in the session, since %s%s", ref->name,
			                           source ? "the host has no repository at " : "",
			                           source ? repository->top : "it is no branch"));
			continue;
		}
		branches->git_dir = ref->git_dir;
		strv_add(&branches->sources, source);
		strv_add(&branches->tips, ref->work);
		head = is_head ? ref->work : head;
	}
	return head;
}

int branches_prepare(struct branches *branches, const struct git_sandbox *sandbox,
                     const struct host_repository *repository, const struct work *work,
                     struct strv *notes, struct error *err)
{
	struct commits *commits = &branches->commits;

	*commits = (struct commits){ .sandbox = sandbox, .repository = repository };

	const char *head = collect(branches, work, notes);

	if (branches->tips.len == 0)
		return 0;
	TRY(commits_check(commits, work, branches->git_dir, &branches->tips, err));
	for (size_t i = 0; i < commits->left_out.len; i++)
		strv_push(notes, xasprintf("left out of the commits, as hidden or denied: %s",
		                           commits->left_out.items[i]));
	return choose_names(branches, *repository->name || strv_contains(&commits->new, head), err);
}

/* Git LFS names an object by the SHA-256 of its content, so the name is taken from that. */
static int import_lfs_object(const struct work *work, const struct work_content *content,
                             const char *common_dir, struct error *err)
{
	char hex[SHA256_DIGEST_STRING_LENGTH];

	for (size_t i = 0; i < SHA256_DIGEST_LENGTH; i++)
		snprintf(hex + 2 * i, 3, "%02x", content->digest[i]);

	auto_free char *dir = xasprintf("%s/lfs/objects/%.2s/%.2s", common_dir, hex, hex + 2);
	auto_free char *path = xasprintf("%s/%s", dir, hex);
	auto_free char *aside = xasprintf("%s.new", path);

	if (access(path, F_OK) == 0)
		return 0;
	dir_create(AT_FDCWD, dir, 0777);

	auto_close int fd =
		open(aside, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0666);
	int result = fd < 0 ? 0 : work_copy(work, content, fd, err);

	if (result == 0 && (fd < 0 || fsync(fd) < 0 || rename(aside, path) < 0))
		result = error_set(err, errno, "cannot write %s", path);
	unlink(aside);
	return result;
}

int branches_import(const struct branches *branches, const struct work *work, struct error *err)
{
	if (branches->moved.len == 0)
		return 0;

	auto_free char *lfs = xasprintf("%s/lfs/objects/", branches->git_dir);
	const char *common_dir = branches->commits.repository->common_dir;

	for (size_t i = 0; i < work->file_count; i++) {
		const struct work_file *file = &work->files[i];

		if (file->kind == WORK_GIT && S_ISREG(file->work.mode) &&
		    text_after(file->path, lfs))
			TRY(import_lfs_object(work, &file->work, common_dir, err));
	}
	return commits_import(&branches->commits, &branches->tips, err);
}

static int update_refs(const struct commits *commits, const struct buf *input, struct error *err)
{
	if (input->len == 0)
		return 0;
	return host_repository_git(
		commits->sandbox, commits->repository,
		GIT_ARGS("update-ref", "--no-deref", "-m", "sbshctl apply", "--stdin"), input->data,
		NULL, err);
}

int branches_move(const struct branches *branches, struct error *err)
{
	return update_refs(&branches->commits, &branches->forward, err);
}

int branches_move_back(const struct branches *branches, struct error *err)
{
	return update_refs(&branches->commits, &branches->back, err);
}

void branches_free(struct branches *branches)
{
	commits_free(&branches->commits);
	strv_free(&branches->sources);
	strv_free(&branches->tips);
	strv_free(&branches->moved);
	buf_free(&branches->forward);
	buf_free(&branches->back);
}
