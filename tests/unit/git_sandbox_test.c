/* The host's git, confined. */
#include "unit.h"
#include "work/git_sandbox.h"

#define REPOSITORY GIT_SCRATCH "/repository"

static struct error err;

static struct git_sandbox open_sandbox(const struct git_bind *binds, size_t count)
{
	struct git_sandbox sandbox = GIT_SANDBOX_NONE;

	ck_assert_msg(git_sandbox_open(binds, count, &sandbox, &err) == 0, "%s", err.text);
	ck_assert_int_eq(git_sandbox_init(&sandbox, REPOSITORY, false, &err), 0);
	return sandbox;
}

START_TEST(git_takes_input_and_gives_output_or_its_message)
{
	auto_git_sandbox struct git_sandbox sandbox = open_sandbox(NULL, 0);
	auto_buf struct buf output = { 0 };
	struct git_command command = { .args = GIT_ARGS("hash-object", "-w", "--stdin"),
		                       .git_dir = REPOSITORY,
		                       .input = { "a\n", 2 },
		                       .output = &output };

	ck_assert_msg(git_run(&sandbox, &command, &err) == 0, "%s", err.text);
	ck_assert_str_eq(buf_str(&output), "78981922613b2afb6025042ff6bd878ac1994e85\n");
	command.args = GIT_ARGS("cat-file", "-p", "absent");
	ck_assert_int_lt(git_run(&sandbox, &command, &err), 0);
	ck_assert_str_eq(err.text, "git: fatal: Not a valid object name absent");
}

START_TEST(git_sees_only_what_is_bound)
{
	const struct git_bind bind = { "/etc", "/shown", false };
	auto_git_sandbox struct git_sandbox sandbox = open_sandbox(&bind, 1);
	struct git_command command = { .args = GIT_ARGS("hash-object", "/shown/passwd") };

	ck_assert_int_eq(git_run(&sandbox, &command, &err), 0);
	command.args = GIT_ARGS("hash-object", "/etc/passwd");
	ck_assert_int_lt(git_run(&sandbox, &command, &err), 0);
}

START_TEST(a_borrowed_repository_lends_its_refs_and_not_its_settings)
{
	auto_git_sandbox struct git_sandbox sandbox = open_sandbox(NULL, 0);
	auto_buf struct buf output = { 0 };
	struct git_command command = { .git_dir = REPOSITORY, .work_tree = "/tmp" };

	command.args = GIT_ARGS("commit", "--allow-empty", "-m", "First");
	ck_assert_int_eq(git_run(&sandbox, &command, &err), 0);
	command.args = GIT_ARGS("config", "alias.theirs", "log");
	ck_assert_int_eq(git_run(&sandbox, &command, &err), 0);
	command.args = GIT_ARGS("theirs");
	ck_assert_int_eq(git_run(&sandbox, &command, &err), 0);
	command.git_dir = GIT_SCRATCH "/ours";
	ck_assert_int_eq(
		git_sandbox_borrow(&sandbox, command.git_dir, false, REPOSITORY, REPOSITORY, &err),
		0);
	ck_assert_int_lt(git_run(&sandbox, &command, &err), 0);
	command.args = GIT_ARGS("log", "--format=%s");
	command.output = &output;
	ck_assert_int_eq(git_run(&sandbox, &command, &err), 0);
	ck_assert_str_eq(buf_str(&output), "First\n");
}

void unit_add_tests(TCase *tests)
{
	tcase_add_test(tests, git_takes_input_and_gives_output_or_its_message);
	tcase_add_test(tests, git_sees_only_what_is_bound);
	tcase_add_test(tests, a_borrowed_repository_lends_its_refs_and_not_its_settings);
}
