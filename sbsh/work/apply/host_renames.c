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

/* A directory ends with a slash. Only for a file must the list be sorted. */
static bool is_listed(const struct strv *sorted, const char *path)
{
	if (*path_name(path))
		return strv_find_sorted(sorted, path);
	for (size_t i = 0; i < sorted->len; i++)
		if (text_after(sorted->items[i], path))
			return true;
	return false;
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
			if (!is_listed(&paths, unseen.items[j]))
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

/* Whether it is a symlink, or a regular file that can be read. */
static bool is_file(const struct sides *sides, const char *path, struct stat *ret_st)
{
	auto_close int dir_fd = journal_open_parent(sides->workspace_fd, path);

	if (fstatat(dir_fd, path_name(path), ret_st, AT_SYMLINK_NOFOLLOW) < 0)
		return false;
	return S_ISLNK(ret_st->st_mode) ||
	       (S_ISREG(ret_st->st_mode) && faccessat(dir_fd, path_name(path), R_OK, 0) == 0);
}

static bool is_changed(const struct work *work, const char *path)
{
	const struct work_file *file = work_find(work, path);

	return file && work_is_change(file);
}

/* The length of the highest directory of a change in which the agent has no file of the host's. */
static size_t own_dir_len(const struct work_file *file)
{
	if (file->base.mode)
		return file->dir_len;

	const char *slash = strchr(file->path + file->dir_len + 1, '/');

	return slash ? (size_t)(slash - file->path) : 0;
}

/* Whether the agent's changes show that it cannot have the file as the host had it. */
static bool meets_a_change(const struct work *work, const char *path)
{
	FOR_EACH(file, work->files, work->file_count) {
		size_t len = work_is_change(file) ? own_dir_len(file) : 0;

		if (work_is_change(file) &&
		    (path_below(path, file->path) || path_below(file->path, path) ||
		     (len > 0 && strncmp(path, file->path, len + 1) == 0)))
			return true;
	}
	return false;
}

/* Each entry is "MODE TYPE NAME\tPATH". */
static void add_gone(const struct sides *sides, const struct strv *entries,
                     struct host_renames *renames)
{
	for (size_t i = 0; i < entries->len; i++) {
		const char *entry = entries->items[i];
		int mode_len = (int)strcspn(entry, " ");
		const char *blob = text_after(entry + mode_len, " blob ");
		const char *tab = strchr(entry, '\t');
		struct stat st = { 0 };

		if (!blob || !tab || is_file(sides, tab + 1, &st) || S_ISREG(st.st_mode) ||
		    work_leaves_out(sides->work, tab + 1) || meets_a_change(sides->work, tab + 1))
			continue;
		strv_add(&renames->gone, tab + 1);
		strv_push(&renames->gone_entries,
		          xasprintf("%.*s %.*s", mode_len, entry, (int)(tab - blob), blob));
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
		    is_changed(sides->work, path) || !is_file(sides, path, &st))
			continue;
		bytes += st.st_size;
		strv_add(&renames->added, path);
	}
	return bytes > ADDED_BYTES_MAX ? -EFBIG : 0;
}

/* Returns whether the repository can tell. */
static bool ask_history(const struct sides *sides, const struct strv *missing,
                        struct host_renames *renames)
{
	auto_free char *commit = find_commit_before(sides, missing);
	auto_strv struct strv entries = { 0 };

	if (add_added(sides, commit, renames) < 0 ||
	    ask_git(sides, GIT_ARGS("ls-tree", "-rz", commit), NULL, '\0', &entries) < 0) {
		host_renames_free(renames);
		return false;
	}
	if (renames->added.len > 0)
		add_gone(sides, &entries, renames);
	return true;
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

/* The agent may have renamed a directory that it has emptied. */
static void add_new_in_emptied(const struct sides *sides, struct host_renames *renames)
{
	auto_strv struct strv paths = { 0 };
	struct stat st;

	ask_git(sides,
	        GIT_ARGS("ls-files", "-z", "--cached", "--others", "--exclude-standard", "--"),
	        &sides->emptied, '\0', &paths);
	for (size_t i = 0; i < paths.len; i++)
		if (!agent_knows(sides->work, paths.items[i]) &&
		    is_file(sides, paths.items[i], &st))
			strv_add(&renames->added, paths.items[i]);
}

/* For a new file, the directory in which the agent saw files of the host's, with its slash. */
static char *shared_dir(const struct work_file *file)
{
	bool has_one = work_is_change(file) && !file->base.mode && file->dir_len > 0;

	return has_one ? xstrndup(file->path, file->dir_len + 1) : NULL;
}

static void list_vanished_dirs(const struct sides *sides, struct strv *vanished)
{
	auto_strv struct strv dirs = { 0 };

	FOR_EACH(file, sides->work->files, sides->work->file_count) {
		char *dir = shared_dir(file);

		if (dir)
			strv_push(&dirs, dir);
	}
	strv_sort_unique(&dirs);
	for (size_t i = 0; i < dirs.len; i++)
		if (!sides_host_has_dir(sides, dirs.items[i]))
			strv_add(vanished, dirs.items[i]);
}

static void add_strays(const struct work *work, const char *dir, struct strv *strays)
{
	FOR_EACH(file, work->files, work->file_count) {
		auto_free char *shared = shared_dir(file);

		if (shared && streq(shared, dir))
			strv_add(strays, file->path);
	}
}

static bool has_new_file(const struct work *work)
{
	FOR_EACH(file, work->files, work->file_count)
		if (work_is_change(file) && !file->base.mode)
			return true;
	return false;
}

void host_renames_find(const struct sides *sides, const struct strv *missing,
                       struct host_renames *renames)
{
	bool has_git = sides->repository->git_dir;
	auto_strv struct strv vanished = { 0 };
	auto_strv struct strv sought = { 0 };

	list_vanished_dirs(sides, &vanished);
	strv_add_all(&sought, &vanished);
	strv_add_all(&sought, missing);

	bool can_tell = has_git && sought.len > 0 && ask_history(sides, &sought, renames);

	for (size_t i = 0; i < vanished.len; i++)
		if (!can_tell ||
		    (renames->added.len > 0 && !is_listed(missing, vanished.items[i]) &&
		     !is_listed(&renames->gone, vanished.items[i])))
			add_strays(sides->work, vanished.items[i], &renames->strays);
	if (has_git && sides->emptied.len > 0 && has_new_file(sides->work))
		add_new_in_emptied(sides, renames);
}

void host_renames_free(struct host_renames *renames)
{
	strv_free(&renames->added);
	strv_free(&renames->gone);
	strv_free(&renames->gone_entries);
	strv_free(&renames->strays);
}
