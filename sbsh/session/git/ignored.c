#include "session/git/ignored.h"

#include <fcntl.h>

#include "base/fd.h"
#include "base/text.h"
#include "git/repository.h"
#include "work/check_ignore.h"

#define WORK_TREE "/work-tree"
#define GIT_DIR GIT_SCRATCH "/git"
#define EXCLUDE_BYTES_MAX (1024UL * 1024)

void ignored_end(struct ignore_checker *checker)
{
	struct error ignored;

	if (!checker->work_tree)
		return;
	if (checker->git.pid > 0)
		git_finish(&checker->git, &ignored);
	git_sandbox_close(&checker->sandbox);
	strv_free(&checker->asked);
	strv_free(&checker->ignored);
	free(checker->work_tree);
	*checker = (struct ignore_checker){ 0 };
}

static void copy_excludes(const struct ignore_checker *checker, const struct mirror *mirror,
                          const struct repository *repository)
{
	auto_free char *dir = mirror_host_path(mirror, repository->paths.common_dir);
	auto_free char *path = xasprintf("%s/info/exclude", dir);
	auto_buf struct buf text = { 0 };

	if (git_file_read(AT_FDCWD, path, EXCLUDE_BYTES_MAX, &text) == 0)
		file_create(checker->sandbox.scratch_fd, "git/info/exclude", 0600, buf_str(&text));
}

/* repository is NULL for a directory that has none. */
static int begin(struct ignore_checker *checker, const struct mirror *mirror, const char *work_tree,
                 const struct repository *repository, struct error *err)
{
	auto_free char *source = mirror_host_path(mirror, work_tree);

	ignored_end(checker);
	TRY(git_sandbox_open(&(struct git_bind){ source, WORK_TREE, false }, 1, &checker->sandbox,
	                     err));
	checker->work_tree = xstrdup(work_tree);
	TRY(git_sandbox_init(&checker->sandbox, GIT_DIR, false, err));
	if (repository)
		copy_excludes(checker, mirror, repository);
	return check_ignore_start(&checker->sandbox, GIT_DIR, WORK_TREE, &checker->git, err);
}

static int ask_batch(struct ignore_checker *checker, const char *below, char *const *next,
                     struct error *err)
{
	int dir_len = (int)(path_name(below) - below);

	strv_free(&checker->asked);
	strv_free(&checker->ignored);
	strv_add(&checker->asked, below);
	for (size_t bytes = strlen(below); next && *next && bytes < CHECK_IGNORE_BATCH_BYTES;
	     next++) {
		char *other = xasprintf("%.*s%s", dir_len, below, *next);

		bytes += strlen(other) + sizeof("./");
		strv_push(&checker->asked, other);
	}
	return check_ignore_ask(&checker->git, &checker->asked, &checker->ignored, err);
}

static int ask(struct ignore_checker *checker, const char *path, char *const *next,
               struct error *err)
{
	const char *below = path_below(path, checker->work_tree);

	if (!strv_find_sorted(&checker->asked, below))
		TRY(ask_batch(checker, below, next, err));
	return strv_find_sorted(&checker->ignored, below) != NULL;
}

/* A repository that ignores the whole workspace, such as one for a home's dot-files, has no say. */
static int begin_for(struct ignore_checker *checker, const struct mirror *mirror, const char *top,
                     const struct repository *repository, struct error *err)
{
	TRY(begin(checker, mirror, repository ? repository->paths.work_tree : top, repository,
	          err));

	int is_ignored = path_below(checker->work_tree, top) ? 0 : ask(checker, top, NULL, err);

	TRY(is_ignored);
	if (is_ignored)
		TRY(begin(checker, mirror, top, NULL, err));
	checker->repository = repository;
	checker->top = top;
	return 0;
}

int ignored_check(struct ignore_checker *checker, const struct mirror *mirror, const char *path,
                  char *const *next, struct error *err)
{
	const struct repository *repository = repository_of(mirror, path);
	const char *top = tree_of(mirror, path)->scope;

	if (checker->top != top || checker->repository != repository)
		TRY(begin_for(checker, mirror, top, repository, err));
	return ask(checker, path, next, err);
}
