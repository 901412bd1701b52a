#include "session/git/ignored.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/text.h"
#include "git/repository.h"
#include "session/git/history.h"

#define WORK_TREE "/work-tree"
#define GIT_DIR GIT_SCRATCH "/git"
#define EXCLUDE_BYTES_MAX (1024UL * 1024)
/* The file and the line of the pattern that decides, the pattern, and the path. */
#define ANSWER_FIELDS 4
/* Well within a socket's buffer, so that sending never waits for git, which may be waiting too. */
#define BATCH_BYTES 16384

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
	const struct git_command command = {
		.args = GIT_ARGS("check-ignore", "--no-index", "--stdin", "-z", "-v", "-n"),
		.git_dir = GIT_DIR,
		.work_tree = WORK_TREE,
		.status_max = 1,
	};

	ignored_end(checker);
	TRY(git_sandbox_open(&(struct git_bind){ source, WORK_TREE, false }, 1, &checker->sandbox,
	                     err));
	checker->work_tree = xstrdup(work_tree);
	TRY(git_sandbox_init(&checker->sandbox, GIT_DIR, false, err));
	if (repository)
		copy_excludes(checker, mirror, repository);
	return git_start(&checker->sandbox, &command, &checker->git, err);
}

static int read_answers(int fd, size_t count, struct buf *answer)
{
	for (size_t fields = 0; fields < count * ANSWER_FIELDS;) {
		char chunk[4096];
		ssize_t len = TEMP_FAILURE_RETRY(read(fd, chunk, sizeof(chunk)));

		if (len <= 0)
			return -EPIPE;
		buf_add(answer, chunk, (size_t)len);
		for (ssize_t i = 0; i < len; i++)
			fields += chunk[i] == '\0';
	}
	return 0;
}

static void add_question(struct ignore_checker *checker, const char *path, struct buf *questions)
{
	/* The dot keeps git from reading a leading colon as magic. */
	buf_printf(questions, "./%s", path_below(path, checker->work_tree));
	buf_add_char(questions, '\0');
	strv_add(&checker->asked, path);
}

static void take_answers(struct ignore_checker *checker, const struct buf *answers)
{
	auto_strv struct strv fields = { 0 };

	split_names(answers, &fields);
	for (size_t i = 0; i < checker->asked.len; i++) {
		const char *pattern = fields.items[i * ANSWER_FIELDS + 2];

		if (*pattern && *pattern != '!')
			strv_add(&checker->ignored, checker->asked.items[i]);
	}
}

static int ask(struct ignore_checker *checker, const char *path, char *const *next,
               struct error *err)
{
	auto_buf struct buf questions = { 0 };
	auto_buf struct buf answers = { 0 };

	strv_free(&checker->asked);
	strv_free(&checker->ignored);
	add_question(checker, path, &questions);
	for (; next && *next && questions.len < BATCH_BYTES; next++) {
		auto_free char *other =
			xasprintf("%.*s%s", (int)(path_name(path) - path), path, *next);

		add_question(checker, other, &questions);
	}
	if (git_send(&checker->git, questions.data, questions.len) < 0 ||
	    read_answers(checker->git.fd, checker->asked.len, &answers) < 0) {
		TRY(git_finish(&checker->git, err));
		return error_msg(err, "git does not say whether it ignores %s", path);
	}
	take_answers(checker, &answers);
	return strv_find_sorted(&checker->ignored, path) != NULL;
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
	if (strv_find_sorted(&checker->asked, path))
		return strv_find_sorted(&checker->ignored, path) != NULL;
	return ask(checker, path, next, err);
}
