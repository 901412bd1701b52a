#include "work/check_ignore.h"

#include <unistd.h>

/* The file and the line of the pattern that decides, the pattern, and the path. */
#define ANSWER_FIELDS 4
#define PATTERN_FIELD 2

int check_ignore_start(const struct git_sandbox *sandbox, const char *git_dir,
                       const char *work_tree, struct git_process *ret_git, struct error *err)
{
	const struct git_command command = {
		.args = GIT_ARGS("check-ignore", "--no-index", "--stdin", "-z", "--verbose",
		                 "--non-matching"),
		.git_dir = git_dir,
		.work_tree = work_tree,
		.env = GIT_ARGS("GIT_FLUSH=1"),
		.status_max = 1,
	};

	return git_start(sandbox, &command, ret_git, err);
}

static int send_questions(const struct git_process *git, const struct strv *paths)
{
	auto_buf struct buf questions = { 0 };

	for (size_t i = 0; i < paths->len; i++) {
		/* The dot keeps git from reading a leading colon as magic. */
		buf_printf(&questions, "./%s", paths->items[i]);
		buf_add_char(&questions, '\0');
	}
	return git_send(git, questions.data, questions.len);
}

static int read_answers(const struct git_process *git, size_t count, struct strv *fields)
{
	auto_buf struct buf answers = { 0 };

	for (size_t ended = 0; ended < count * ANSWER_FIELDS;) {
		char chunk[4096];
		ssize_t len = TEMP_FAILURE_RETRY(read(git->fd, chunk, sizeof(chunk)));

		if (len <= 0)
			return -EPIPE;
		buf_add(&answers, chunk, (size_t)len);
		for (ssize_t i = 0; i < len; i++)
			ended += chunk[i] == '\0';
	}
	git_output_split(&answers, '\0', fields);
	return 0;
}

int check_ignore_ask(struct git_process *git, const struct strv *paths, struct strv *ignored,
                     struct error *err)
{
	auto_strv struct strv fields = { 0 };

	if (send_questions(git, paths) < 0 || read_answers(git, paths->len, &fields) < 0) {
		TRY(git_finish(git, err));
		return error_msg(err, "git does not say whether it ignores %s", paths->items[0]);
	}
	for (size_t i = 0; i < paths->len; i++) {
		const char *pattern = fields.items[i * ANSWER_FIELDS + PATTERN_FIELD];

		if (*pattern && *pattern != '!')
			strv_add(ignored, paths->items[i]);
	}
	return 0;
}
