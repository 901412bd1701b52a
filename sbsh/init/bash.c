#include "init/bash.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <unistd.h>

#include "base/clock.h"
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

/* The exit of a terminal's session leader hangs up on the jobs, so where they last init leads. */
static bool init_leads(const struct streams *streams, const struct ruleset *rules)
{
	return streams->terminal >= 0 && ruleset_options(rules)->keeps_jobs;
}

static bool lead_session(int terminal)
{
	return (getsid(0) == getpid() || setsid() >= 0) &&
	       (terminal < 0 || ioctl(terminal, TIOCSCTTY, 0) == 0);
}

static bool take_foreground(int terminal)
{
	signal(SIGTTOU, SIG_IGN);

	bool has_taken = setpgid(0, 0) == 0 && tcsetpgrp(terminal, getpid()) == 0;

	signal(SIGTTOU, SIG_DFL);
	return has_taken;
}

static int take_streams(const struct streams *streams, const struct ruleset *rules, int latch_fd,
                        struct error *err)
{
	if (!(init_leads(streams, rules) ? take_foreground : lead_session)(streams->terminal))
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

static bool wants_listener(const struct ruleset *rules)
{
	return tracing_of(rules) == TRACING_UNNEEDED || tracing_of(rules) == TRACING_NEEDED ||
	       ruleset_options(rules)->keeps_jobs;
}

static enum filter listened_filter(const struct ruleset *rules)
{
	bool is_shared = ruleset_options(rules)->keeps_jobs;

	switch (tracing_of(rules)) {
	case TRACING_UNNEEDED:
		return is_shared ? FILTER_RECORDED_SHARED : FILTER_RECORDED;
	case TRACING_NEEDED:
		return is_shared ? FILTER_EXPLAINED_SHARED : FILTER_EXPLAINED;
	case TRACING_OFF:
		return FILTER_COMMAND_SHARED;
	default:
		return FILTER_TRACED_SHARED;
	}
}

/* A process has one listener at most. If sbsh itself runs under one, the gate does the work. */
static int confine(const struct ruleset *rules, int latch_fd, struct error *err)
{
	enum filter plain = tracing_of(rules) == TRACING_OFF ? FILTER_COMMAND : FILTER_TRACED;

	if (!wants_listener(rules))
		return filter_load(plain, err);

	struct channel init = channel_of(latch_fd);
	auto_close int fd = filter_listen(listened_filter(rules));

	if (fd < 0)
		TRY(filter_load(plain, err));

	int result = channel_send(&init, MESSAGE_READY, NULL, &(struct fd_list){ { fd }, fd >= 0 });

	return result < 0 ? error_set(err, -result, "cannot hand init the seccomp listener") : 0;
}

/* -1 if bash has none. */
static int receive_listener(struct channel *bash)
{
	struct message message;

	if (channel_wait(bash, NO_DEADLINE, &message) < 0 || message.fd_count != 1)
		return -1;
	return channel_take_fds(bash, &message).fds[0];
}

static _Noreturn void become_bash(const char *path, const struct command *command,
                                  const struct streams *streams, const struct ruleset *rules,
                                  int latch_fd)
{
	struct error err;

	signals_reset();
	if (take_streams(streams, rules, latch_fd, &err) == 0 &&
	    confine(rules, latch_fd, &err) == 0)
		exec_when_released(path, command, latch_fd, &err);
	say("%s", err.text);
	_exit(STATUS_FAILED);
}

int bash_prepare(const struct command *command, const struct streams *streams,
                 const struct ruleset *rules, struct bash *ret_bash, struct error *err)
{
	const char *path = find_bash();
	enum tracing tracing = tracing_of(rules);
	auto_channel struct channel latch = channel_of(-1);
	auto_channel struct channel child_latch = channel_of(-1);

	if (!path)
		return error_msg(err, "the image has no bash; install it there");
	if (init_leads(streams, rules) && !lead_session(streams->terminal))
		return error_set(err, errno, "cannot start the command's session");
	/* Only a dumpable child can be traced. Nothing of the agent's runs yet to exploit that. */
	if (channel_pair(&latch, &child_latch) < 0 || prctl(PR_SET_DUMPABLE, 1) < 0)
		return error_set(err, errno, "cannot prepare bash");

	pid_t pid = fork();

	if (pid == 0)
		become_bash(path, command, streams, rules, child_latch.fd);
	fd_close(&child_latch.fd);

	int listener_fd = wants_listener(rules) ? receive_listener(&latch) : -1;
	bool is_recorded = tracing == TRACING_UNNEEDED && listener_fd >= 0;

	*ret_bash =
		(struct bash){ pid, take_fd(&latch.fd), listener_fd,
		               tracing != TRACING_OFF && !is_recorded, init_leads(streams, rules) };
	if (pid < 0 || prctl(PR_SET_DUMPABLE, 0) < 0)
		return error_set(err, errno, "cannot start bash");
	return ret_bash->is_gated ? gate_attach(pid, err) : 0;
}

void bash_release(struct bash *bash)
{
	if (bash->latch_fd < 0)
		ptrace(bash->is_gated ? PTRACE_CONT : PTRACE_DETACH, bash->pid, 0L, 0L);
	else
		(void)fd_write_all(bash->latch_fd, "", 1);
	fd_close(&bash->latch_fd);
}
