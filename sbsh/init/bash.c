#include "init/bash.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <unistd.h>

#include "base/contract.h"
#include "base/fd.h"
#include "base/signals.h"
#include "container/filter.h"
#include "init/gate.h"

static const char *find_bash(void)
{
	static const char *const paths[] = { BASH_PATHS };

	for (size_t i = 0; i < ARRAY_LEN(paths); i++)
		if (access(paths[i], X_OK) == 0)
			return paths[i];
	return NULL;
}

static int take_streams(const struct streams *streams, int latch_fd, struct error *err)
{
	if (setsid() < 0 || (streams->terminal >= 0 && ioctl(streams->terminal, TIOCSCTTY, 0) < 0))
		return error_set(err, errno, "cannot start the command's session");
	for (int fd = 0; fd < STREAM_COUNT; fd++)
		if (dup2(streams->inner[fd], fd) < 0)
			return error_set(err, errno, "cannot hand the command its streams");

	int result = fd_close_others(&latch_fd, 1);

	return result < 0 ? error_set(err, -result, "cannot close init's descriptors") : 0;
}

bool bash_takes_for_option(const char *line)
{
	return line[0] == '-' || line[0] == '+';
}

static int exec_when_released(const char *path, const struct command *command, int latch_fd,
                              struct error *err)
{
	static char *const no_variables[] = { NULL };
	auto_strv struct strv argv = { 0 };
	char go;

	strv_add(&argv, "bash");
	if (command->is_login) { /* So that logout works. */
		strv_add(&argv, "--login");
		strv_add(&argv, "--noprofile");
	}
	if (!command->script)
		strv_add(&argv, "-c");
	if (!command->script && bash_takes_for_option(command->line))
		strv_add(&argv, "--");
	strv_add(&argv, command->script ?: command->line);
	for (size_t i = 0; i < command->args.len; i++)
		strv_add(&argv, command->args.items[i]);
	if (read(latch_fd, &go, 1) != 1)
		_exit(STATUS_FAILED);
	execve(path, argv.items, command->env.len ? command->env.items : no_variables);
	return error_set(err, errno, "cannot start %s", path);
}

static _Noreturn void become_bash(const char *path, const struct command *command,
                                  const struct streams *streams, bool traced, int latch_fd)
{
	struct error err;

	signals_reset();
	if (take_streams(streams, latch_fd, &err) == 0 &&
	    filter_load(traced ? FILTER_TRACED : FILTER_COMMAND, &err) == 0)
		exec_when_released(path, command, latch_fd, &err);
	say("%s", err.text);
	_exit(STATUS_FAILED);
}

int bash_prepare(const struct command *command, const struct streams *streams, bool traced,
                 struct bash *ret_bash, struct error *err)
{
	const char *path = find_bash();
	int latch[2];

	if (!path)
		return error_msg(err, "the image has no bash; install it there");
	/* Only a dumpable child can be traced. Nothing of the agent's runs yet to exploit that. */
	if (pipe2(latch, O_CLOEXEC) < 0 || prctl(PR_SET_DUMPABLE, 1) < 0)
		return error_set(err, errno, "cannot prepare bash");

	pid_t pid = fork();

	if (pid == 0)
		become_bash(path, command, streams, traced, latch[0]);
	fd_close(&latch[0]);
	*ret_bash = (struct bash){ pid, latch[1] };
	if (pid < 0 || prctl(PR_SET_DUMPABLE, 0) < 0)
		return error_set(err, errno, "cannot start bash");
	return traced ? gate_attach(pid, err) : 0;
}

void bash_release(struct bash *bash)
{
	if (bash->latch_fd < 0)
		ptrace(PTRACE_CONT, bash->pid, 0L, 0L);
	else
		(void)fd_write_all(bash->latch_fd, "", 1);
	fd_close(&bash->latch_fd);
}
