#include "work/apply/host_renames.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/text.h"

#define COMMITS_MAX 16
#define PATHSPECS_MAX 500
#define ADDED_BYTES_MAX (256L * 1024 * 1024) /* They are copied into memory. */

/* Runs git in the workspace, so that its paths are relative to that. */
static int ask_git(const struct sides *sides, const char *const *args, const struct strv *paths,
                   char terminator, struct strv *answers)
{
	auto_strv struct strv words = { 0 };
	auto_buf struct buf output = { 0 };
	struct error ignored;

	strv_add(&words, "--literal-pathspecs");
	strv_add(&words, "-C");
	strv_add(&words, sides->work->workspace);
	for (; *args; args++)
		strv_add(&words, *args);
	for (size_t i = 0; paths && i < paths->len && i < PATHSPECS_MAX; i++)
		strv_add(&words, paths->items[i]);
	TRY(git_run(sides->sandbox,
	            &(struct git_command){ .args = (const char *const *)words.items,
	                                   .git_dir = sides->repository->git_dir,
	                                   .work_tree = sides->repository->top,
	                                   .output = &output },
	            &ignored));
	git_output_split(&output, terminator, answers);
	return 0;
}

static int list_commit(const struct sides *sides, const char *commit, struct strv *paths)
{
	TRY(ask_git(sides, GIT_ARGS("ls-tree", "-rz", "--name-only", commit), NULL, '\0', paths));
	strv_sort_unique(paths);
	return 0;
}

/* Goes back from HEAD until each missing path has been seen. The caller frees the result. */
static char *find_commit_before(const struct sides *sides, const struct strv *missing)
{
	auto_strv struct strv unseen = { 0 };
	char *commit = xstrdup("HEAD");

	strv_add_all(&unseen, missing);
	for (int i = 0; i < COMMITS_MAX; i++) {
		auto_strv struct strv paths = { 0 };
		auto_strv struct strv last_change = { 0 };
		struct strv left = { 0 };

		list_commit(sides, commit, &paths);
		for (size_t j = 0; j < unseen.len; j++)
			if (!strv_find_sorted(&paths, unseen.items[j]))
				strv_add(&left, unseen.items[j]);
		strv_free(&unseen);
		unseen = left;
		if (unseen.len > 0)
			ask_git(sides, GIT_ARGS("rev-list", "--first-parent", "-1", commit, "--"),
			        &unseen, '\n', &last_change);
		if (last_change.len == 0)
			break;
		free(commit);
		commit = xasprintf("%s^", last_change.items[0]);
	}
	return commit;
}

static bool is_regular(const struct sides *sides, const char *path, struct stat *ret_st)
{
	auto_close int dir_fd = journal_open_parent(sides->workspace_fd, path);

	return fstatat(dir_fd, path_name(path), ret_st, AT_SYMLINK_NOFOLLOW) == 0 &&
	       S_ISREG(ret_st->st_mode);
}

static bool is_changed(const struct work *work, const char *path)
{
	const struct work_file *file = work_find(work, path);

	return file && work_is_change(file);
}

/* Whether the agent has changed the path, one of its directories, or something below it. */
static bool meets_a_change(const struct work *work, const char *path)
{
	for (size_t i = 0; i < work->file_count; i++)
		if (work_is_change(&work->files[i]) && (path_below(path, work->files[i].path) ||
		                                        path_below(work->files[i].path, path)))
			return true;
	return false;
}

/* Each entry is "MODE blob NAME\tPATH". */
static void add_gone(const struct sides *sides, const struct strv *entries,
                     struct host_renames *renames)
{
	for (size_t i = 0; i < entries->len; i++) {
		const char *entry = entries->items[i];
		const char *blob =
			text_after(entry, "100644 blob ") ?: text_after(entry, "100755 blob ");
		const char *tab = strchr(entry, '\t');
		struct stat st;

		if (!blob || !tab || is_regular(sides, tab + 1, &st) ||
		    work_leaves_out(sides->work, tab + 1) || meets_a_change(sides->work, tab + 1))
			continue;
		strv_add(&renames->gone, tab + 1);
		strv_push(&renames->gone_blobs, xstrndup(blob, (size_t)(tab - blob)));
	}
}

static int add_added(const struct sides *sides, const char *commit, struct host_renames *renames)
{
	auto_strv struct strv before = { 0 };
	auto_strv struct strv now = { 0 };
	off_t bytes = 0;

	TRY(list_commit(sides, commit, &before));
	TRY(ask_git(sides, GIT_ARGS("ls-files", "-z", "--cached", "--others", "--exclude-standard"),
	            NULL, '\0', &now));
	for (size_t i = 0; i < now.len; i++) {
		const char *path = now.items[i];
		struct stat st;

		if (strv_find_sorted(&before, path) || work_leaves_out(sides->work, path) ||
		    is_changed(sides->work, path) || !is_regular(sides, path, &st) ||
		    faccessat(sides->workspace_fd, path, R_OK, 0) < 0)
			continue;
		bytes += st.st_size;
		strv_add(&renames->added, path);
	}
	return bytes > ADDED_BYTES_MAX ? -EFBIG : 0;
}

void host_renames_find(const struct sides *sides, const struct strv *missing,
                       struct host_renames *renames)
{
	if (missing->len == 0 || !sides->repository->git_dir)
		return;

	auto_free char *commit = find_commit_before(sides, missing);
	auto_strv struct strv entries = { 0 };

	if (add_added(sides, commit, renames) < 0 ||
	    ask_git(sides, GIT_ARGS("ls-tree", "-rz", commit), NULL, '\0', &entries) < 0)
		host_renames_free(renames);
	else if (renames->added.len > 0)
		add_gone(sides, &entries, renames);
}

static bool host_has_emptied(const struct sides *sides, const char *dir)
{
	int result = journal_check_holds_no_file(sides->workspace_fd, dir);

	return result == 0 || result == -ENOENT;
}

/* Whether the agent has removed the path, as a change or as something that is left out. */
static bool agent_knows(const struct work *work, const char *path)
{
	for (size_t why = 0; why < OMISSION_COUNT; why++)
		for (size_t i = 0; i < work->omitted[why].len; i++)
			if (path_below(path, work->omitted[why].items[i]))
				return true;
	return work_find(work, path) || work_leaves_out(work, path);
}

static void add_strays_of_host(const struct sides *sides, const struct strv *emptied,
                               struct strv *strays)
{
	auto_strv struct strv paths = { 0 };

	ask_git(sides,
	        GIT_ARGS("ls-files", "-z", "--cached", "--others", "--exclude-standard", "--"),
	        emptied, '\0', &paths);
	for (size_t i = 0; i < paths.len; i++) {
		const char *path = paths.items[i];
		struct stat st = { 0 };

		if (!agent_knows(sides->work, path) &&
		    (is_regular(sides, path, &st) || S_ISLNK(st.st_mode)))
			strv_add(strays, path);
	}
}

void host_renames_find_strays(const struct sides *sides, struct strv *strays)
{
	const struct work *work = sides->work;
	auto_strv struct strv emptied = { 0 };
	bool has_new_file = false;

	FOR_EACH(file, work->files, work->file_count) {
		auto_free char *dir = xstrndup(file->path, file->dir_len);

		if (!work_is_change(file))
			continue;
		has_new_file |= !file->base.mode;
		if (*dir && !file->base.mode && host_has_emptied(sides, dir))
			strv_add(strays, file->path);
		if (*dir && !file->work.mode)
			strv_add(&emptied, dir);
	}
	strv_sort_unique(&emptied);
	if (has_new_file && emptied.len > 0 && sides->repository->git_dir)
		add_strays_of_host(sides, &emptied, strays);
}

void host_renames_free(struct host_renames *renames)
{
	strv_free(&renames->added);
	strv_free(&renames->gone);
	strv_free(&renames->gone_blobs);
}
