/* Starts git in a sandbox, as the first process of a PID namespace, so that nothing outlives it. */
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/contract.h"
#include "base/fd.h"
#include "base/signals.h"
#include "container/filter.h"
#include "work/git_sandbox.h"

#define DEFAULT_SECONDS 600
#define MESSAGE_BYTES 600
#define OUTPUT_BYTES_MAX (1024UL * 1024 * 1024)

static const char *const environment[] = {
	"PATH=/usr/bin:/usr/local/bin:/bin",
	"HOME=/nonexistent",
	"LC_ALL=C",
	"GIT_CONFIG_NOSYSTEM=1",
	"GIT_ATTR_NOSYSTEM=1",
	"GIT_NO_REPLACE_OBJECTS=1",
	"GIT_OPTIONAL_LOCKS=0",
	"GIT_TERMINAL_PROMPT=0",
	"GIT_AUTHOR_NAME=sbsh",
	"GIT_AUTHOR_EMAIL=sbsh@localhost",
	"GIT_COMMITTER_NAME=sbsh",
	"GIT_COMMITTER_EMAIL=sbsh@localhost",
	NULL,
};

/* These hold in a person's own repository too. */
static const char *const settings[] = {
	"core.hooksPath=/dev/null",  "core.fsmonitor=false",
	"core.untrackedCache=false", "gc.auto=0",
	"maintenance.auto=false",
};

static _Noreturn void die(const char *action)
{
	struct error err;

	error_format(&err, errno, "%s", action);
	fd_write_all(STDERR_FILENO, err.text, strlen(err.text));
	_exit(STATUS_FAILED);
}

static void set_environment(const char *const *entries)
{
	for (; entries && *entries; entries++)
		if (putenv((char *)*entries) != 0)
			out_of_memory();
}

static _Noreturn void exec_git(const struct git_command *command)
{
	auto_strv struct strv argv = { 0 };
	struct error err;

	strv_add(&argv, "git");
	for (size_t i = 0; i < ARRAY_LEN(settings); i++) {
		strv_add(&argv, "-c");
		strv_add(&argv, settings[i]);
	}
	if (command->git_dir)
		strv_push(&argv, xasprintf("--git-dir=%s", command->git_dir));
	if (command->work_tree)
		strv_push(&argv, xasprintf("--work-tree=%s", command->work_tree));
	for (const char *const *arg = command->args; *arg; arg++)
		strv_add(&argv, *arg);
	clearenv();
	set_environment(environment);
	set_environment(command->env);
	if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || chdir(command->work_tree ?: GIT_SCRATCH) < 0 ||
	    filter_load(FILTER_CONTAINER, &err) < 0 || filter_load(FILTER_COMMAND, &err) < 0)
		die("cannot confine git");
	execvp("git", argv.items);
	die("install git on the host; cannot run it");
}

static void take_streams(int streams[3])
{
	for (int i = 0; i < 3; i++)
		streams[i] = fcntl(streams[i], F_DUPFD, 3);
	for (int i = 0; i < 3; i++)
		if (dup2(streams[i], i) < 0)
			_exit(STATUS_FAILED);
}

static _Noreturn void run_parent(const struct git_sandbox *sandbox,
                                 const struct git_command *command, int streams[3])
{
	int status;

	signals_reset();
	for (size_t i = 0; i < ARRAY_LEN(sandbox->namespace_fds); i++)
		if (setns(sandbox->namespace_fds[i], 0) < 0)
			_exit(STATUS_FAILED);
	take_streams(streams);
	if (fd_close_others(NULL, 0) < 0 || setsid() < 0 || prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 ||
	    unshare(CLONE_NEWPID | CLONE_NEWIPC) < 0)
		die("cannot confine git");

	pid_t pid = fork();

	if (pid == 0)
		exec_git(command);
	if (pid < 0)
		die("cannot start git");
	close(STDIN_FILENO);
	close(STDOUT_FILENO);
	alarm(command->seconds ?: DEFAULT_SECONDS);
	if (waitpid(pid, &status, 0) < 0)
		die("cannot wait for git");
	_exit(WIFEXITED(status) ? WEXITSTATUS(status) : STATUS_SIGNAL_BASE + WTERMSIG(status));
}

int git_start(const struct git_sandbox *sandbox, const struct git_command *command,
              struct git_process *ret_process, struct error *err)
{
	auto_close int errors_fd = memfd_create("git-errors", MFD_CLOEXEC);
	int pair[2];

	if (errors_fd < 0 || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
		return error_set(err, errno, "cannot start git");

	auto_close int ours = pair[0];
	auto_close int theirs = pair[1];
	int streams[] = { command->input_fd > 0 ? command->input_fd : theirs,
		          command->output_fd > 0 ? command->output_fd : theirs, errors_fd };
	pid_t pid = fork();

	if (pid == 0)
		run_parent(sandbox, command, streams);
	if (pid < 0)
		return error_set(err, errno, "cannot start git");
	*ret_process = (struct git_process){ pid, take_fd(&ours), take_fd(&errors_fd),
		                             command->status_max };
	return 0;
}

int git_send(const struct git_process *process, const void *data, size_t len)
{
	for (size_t done = 0; done < len;) {
		ssize_t sent =
			send(process->fd, (const char *)data + done, len - done, MSG_NOSIGNAL);

		if (sent < 0 && errno != EINTR)
			return -errno;
		done += sent < 0 ? 0 : (size_t)sent;
	}
	return 0;
}

static int describe_failure(int errors_fd, int status, struct error *err)
{
	char text[MESSAGE_BYTES + 1] = "";
	ssize_t len = pread(errors_fd, text, MESSAGE_BYTES, 0);

	if (WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM)
		return error_set(err, ETIMEDOUT, "git took too long");
	if (len <= 0)
		return error_msg(err, "git failed with status %d",
		                 WIFEXITED(status) ? WEXITSTATUS(status)
		                                   : STATUS_SIGNAL_BASE + WTERMSIG(status));
	return error_msg(err, "git: %.*s", (int)len - (text[len - 1] == '\n'), text);
}

int git_finish(struct git_process *process, struct error *err)
{
	auto_close int errors_fd = take_fd(&process->errors_fd);
	int status;

	fd_close(&process->fd);
	if (TEMP_FAILURE_RETRY(waitpid(process->pid, &status, 0)) < 0)
		return error_set(err, errno, "cannot wait for git");
	process->pid = 0;
	if (WIFEXITED(status) && WEXITSTATUS(status) <= process->status_max)
		return WEXITSTATUS(status);
	return describe_failure(errors_fd, status, err);
}

int git_run(const struct git_sandbox *sandbox, const struct git_command *command, struct error *err)
{
	auto_close int input_fd = memfd_create("git-input", MFD_CLOEXEC);
	auto_buf struct buf unwanted = { 0 };
	struct git_command with_input = *command;
	struct git_process process = { .fd = -1 };

	if (input_fd < 0 || fd_write_all(input_fd, command->input.data, command->input.len) < 0 ||
	    lseek(input_fd, 0, SEEK_SET) < 0)
		return error_set(err, errno, "cannot hold git's input");
	if (command->input_fd <= 0)
		with_input.input_fd = input_fd;
	TRY(git_start(sandbox, &with_input, &process, err));

	int result = fd_read_all(process.fd, OUTPUT_BYTES_MAX, command->output ?: &unwanted);
	int status = git_finish(&process, err);

	return result < 0 ? error_set(err, -result, "cannot read git's output") : status;
}

void git_output_split(const struct buf *text, char terminator, struct strv *pieces)
{
	for (size_t at = 0; at < text->len;) {
		const char *end = memchr(text->data + at, terminator, text->len - at);
		size_t len = end ? (size_t)(end - text->data) - at : text->len - at;

		strv_push(pieces, xstrndup(text->data + at, len));
		at += len + 1;
	}
}
