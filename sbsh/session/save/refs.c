#include "session/save/refs.h"

#include <fcntl.h>

#include "base/dir.h"
#include "base/fd.h"
#include "base/text.h"
#include "session/save/locate.h"

#define GIT_SECONDS 10
#define OBJECTS "/objects"

/* Paths are as in struct work_file. */
struct repository {
	const char *work_tree;
	const char *git_dir;
	const char *common_dir;
	bool sha256;
};

/* Where a saved file goes in a repository that has nothing but refs, or NULL. Free it. */
static char *ref_file_name(const struct repository *repository, const char *path)
{
	const char *own = path_below(path, repository->git_dir);
	const char *common = path_below(path, repository->common_dir);

	if (own && (streq(own, "HEAD") || text_after(own, "reftable/")))
		return xstrdup(own);
	if (common && text_after(common, "reftable/"))
		return xasprintf(GIT_COMMON_DIR "/%s", common);
	if (common && (streq(common, "packed-refs") || streq(common, "refs/stash") ||
	               text_after(common, "refs/heads/") || text_after(common, "refs/tags/")))
		return xstrdup(common);
	return NULL;
}

/* Returns how many files it has written. */
static int lay_out_refs(const struct scan *scan, const struct work *work,
                        const struct repository *repository, bool is_base, const char *git_dir,
                        struct error *err)
{
	int count = 0;

	TRY(git_sandbox_init(&scan->sandbox, git_dir, repository->sha256, err));

	auto_close int fd = dir_open(scan->sandbox.root_fd, git_dir + 1, O_PATH, 0);

	FOR_EACH(file, work->files, work->file_count) {
		const struct work_content *content = is_base ? &file->base : &file->work;
		auto_free char *name =
			file->kind == WORK_GIT ? ref_file_name(repository, file->path) : NULL;

		if (name && S_ISREG(content->mode)) {
			TRY(work_place(work, content, fd, name, err));
			count++;
		}
	}

	int result = git_sandbox_adopt_reftable(fd, repository->sha256);

	return result < 0 ? error_set(err, -result, "cannot lay out git's branches") : count;
}

/* Adds "NAME ID" for each ref, sorted. HEAD counts in a submodule, and wherever it is detached. */
static int list_refs(struct scan *scan, const struct work *work,
                     const struct repository *repository, bool is_base, struct strv *refs,
                     struct error *err)
{
	auto_free char *git_dir = xasprintf(GIT_SCRATCH "/refs.%u", scan->trees++);
	auto_buf struct buf text = { 0 };
	auto_buf struct buf head = { 0 };
	struct git_command command = { .git_dir = git_dir, .output = &text, .status_max = 128 };
	int count = lay_out_refs(scan, work, repository, is_base, git_dir, err);

	if (count <= 0)
		return count;
	command.args = GIT_ARGS("for-each-ref", "--format=%(refname) %(objectname)", "refs/heads",
	                        "refs/tags", "refs/stash");
	TRY(git_run(&scan->sandbox, &command, err));
	command.args = GIT_ARGS("rev-parse", "HEAD", "--symbolic-full-name", "HEAD");
	command.output = &head;

	int status = git_run(&scan->sandbox, &command, err);
	int len = (int)strcspn(buf_str(&head), "\n");

	TRY(status);
	if (status == 0 &&
	    (is_base || repository->work_tree[0] || streq(buf_str(&head) + len, "\nHEAD\n")))
		buf_printf(&text, "HEAD %.*s\n", len, buf_str(&head));
	for (char *rest = text.data, *line; (line = strsep(&rest, "\n"));)
		if (strchr(line, ' '))
			strv_add(refs, line);
	strv_sort_unique(refs);
	return 0;
}

static void add_ref(const struct scan *scan, struct work *work, const struct repository *repository,
                    const char *base_line, const char *work_line)
{
	const char *line = work_line ?: base_line ?: "";
	auto_free char *name = xstrndup(line, strcspn(line, " "));
	const struct work_ref *old = work_find_ref(scan->before, repository->work_tree, name);
	const struct work_ref ref = { (char *)repository->work_tree,
		                      (char *)repository->common_dir,
		                      name,
		                      base_line ? strchr(base_line, ' ') + 1 : "",
		                      work_line ? strchr(work_line, ' ') + 1 : "",
		                      old ? old->applied : "" };

	if (!streq(ref.base, ref.work) && (work_line || !streq(name, "HEAD")))
		work_append_ref(work, &ref);
}

static void compare_refs(const struct scan *scan, struct work *work,
                         const struct repository *repository, const struct strv *base,
                         const struct strv *now)
{
	for (size_t i = 0, j = 0; i < base->len || j < now->len;) {
		int order = i == base->len ? 1 : -1;

		if (i < base->len && j < now->len)
			order = strncmp(base->items[i], now->items[j],
			                strcspn(now->items[j], " ") + 1);
		add_ref(scan, work, repository, order <= 0 ? base->items[i] : NULL,
		        order >= 0 ? now->items[j] : NULL);
		i += order <= 0;
		j += order >= 0;
	}
}

/* The input of `git rev-list`. Returns whether any ref is pending. */
static bool list_revisions(const struct work *work, size_t first, const struct strv *base,
                           struct buf *out)
{
	bool any = false;

	for (size_t i = first; i < work->ref_count; i++) {
		const struct work_ref *ref = &work->refs[i];

		if (ref->applied[0])
			buf_printf(out, "^%s\n", ref->applied);
		if (work_ref_is_pending(ref) && !streq(ref->name, "refs/stash")) {
			buf_printf(out, "%s\n", ref->work);
			any = true;
		}
	}
	for (size_t i = 0; i < base->len; i++)
		buf_printf(out, "^%s\n", strchr(base->items[i], ' ') + 1);
	return any;
}

/* The number is only for show, so it is 0 where git cannot tell. */
static uint64_t count_commits(const struct scan *scan, const struct repository *repository,
                              const struct buf *revisions)
{
	auto_free char *path = xasprintf("%s/objects", repository->common_dir);
	auto_free char *absolute = locate_absolute(scan->spec->workspace, path);
	auto_free char *view = mirror_view_path(scan->spec->mirror, absolute);
	auto_close int checked_fd = scan_open_path(scan, path, O_PATH | O_DIRECTORY);
	auto_git_sandbox struct git_sandbox sandbox = GIT_SANDBOX_NONE;
	auto_buf struct buf count = { 0 };
	const struct git_command command = { .args = GIT_ARGS("rev-list", "--count",
		                                              "--ignore-missing", "--stdin"),
		                             .git_dir = GIT_SCRATCH,
		                             .env = GIT_ARGS("GIT_OBJECT_DIRECTORY=" OBJECTS),
		                             .input = buf_bytes(revisions),
		                             .output = &count,
		                             .seconds = GIT_SECONDS };
	struct error ignored;

	if (checked_fd < 0 ||
	    git_sandbox_open(&(struct git_bind){ view, OBJECTS, false }, 1, &sandbox, &ignored) <
	            0 ||
	    git_sandbox_init(&sandbox, GIT_SCRATCH, repository->sha256, &ignored) < 0 ||
	    git_run(&sandbox, &command, &ignored) < 0)
		return 0;
	return strtoull(buf_str(&count), NULL, 10);
}

static bool has_changed_refs(const struct work *work, const struct repository *repository)
{
	FOR_EACH(file, work->files, work->file_count) {
		auto_free char *name =
			file->kind == WORK_GIT && !work_same(&file->base, &file->work)
				? ref_file_name(repository, file->path)
				: NULL;

		if (name)
			return true;
	}
	return false;
}

static int add_repository(struct scan *scan, struct work *work, const struct repository *repository,
                          struct error *err)
{
	auto_strv struct strv base = { 0 };
	auto_strv struct strv now = { 0 };
	auto_buf struct buf revisions = { 0 };
	size_t first = work->ref_count;

	if (!has_changed_refs(work, repository))
		return 0;
	TRY(scan_need_git(scan, err));
	TRY(list_refs(scan, work, repository, true, &base, err));
	TRY(list_refs(scan, work, repository, false, &now, err));
	compare_refs(scan, work, repository, &base, &now);
	if (list_revisions(work, first, &base, &revisions))
		work->commit_count += count_commits(scan, repository, &revisions);
	return 0;
}

static int add_host_repository(struct scan *scan, struct work *work,
                               const struct mirror_repository *shown, struct error *err)
{
	const struct save_spec *spec = scan->spec;
	const struct repository repository = { path_below(shown->work_tree, spec->workspace) ?: "",
		                               locate_saved_path(spec, shown->git_dir),
		                               locate_saved_path(spec, shown->common_dir),
		                               locate_uses_sha256(shown->work_tree) };

	if (!repository.work_tree[0] && !path_below(spec->workspace, shown->work_tree))
		return 0;
	return add_repository(scan, work, &repository, err);
}

/* One that the agent has made shows as a new .git/HEAD. */
static int add_new_repository(struct scan *scan, struct work *work, const struct work_file *file,
                              struct error *err)
{
	if (file->kind != WORK_GIT || file->base.mode || file->path[0] == '/' ||
	    !strchr(file->path, '/') || !streq(path_name(file->path), "HEAD"))
		return 0;

	auto_free char *git_dir = xstrndup(file->path, strlen(file->path) - strlen("/HEAD"));
	auto_free char *absolute = locate_absolute(scan->spec->workspace, git_dir);
	size_t len = (size_t)(path_name(git_dir) - git_dir);
	auto_free char *work_tree = xstrndup(git_dir, len > 0 ? len - 1 : 0);

	if (!streq(path_name(git_dir), ".git") || scan_is_git_dir(scan, absolute))
		return 0;
	return add_repository(scan, work,
	                      &(struct repository){ work_tree, git_dir, git_dir, false }, err);
}

/* Whether each of git's files in one is the same in the other. */
static bool has_git_files_of(const struct work *other, const struct work *one)
{
	FOR_EACH(file, one->files, one->file_count) {
		const struct work_file *twin = work_find(other, file->path);

		if (file->kind == WORK_GIT && (!twin || !work_same(&twin->base, &file->base) ||
		                               !work_same(&twin->work, &file->work)))
			return false;
	}
	return true;
}

int refs_find(struct scan *scan, struct work *work, struct error *err)
{
	const struct mirror_repository *shown;

	if (has_git_files_of(work, scan->before) && has_git_files_of(scan->before, work)) {
		for (size_t i = 0; i < scan->before->ref_count; i++)
			work_append_ref(work, &scan->before->refs[i]);
		return 0;
	}
	work->commit_count = 0;
	for (size_t i = 0; (shown = mirror_repository(scan->spec->mirror, i)); i++)
		TRY(add_host_repository(scan, work, shown, err));
	for (size_t i = 0; i < work->file_count; i++)
		TRY(add_new_repository(scan, work, &work->files[i], err));
	return 0;
}
