#include "prompt/prefix.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/contract.h"
#include "base/fd.h"
#include "base/text.h"
#include "prompt/shell.h"

bool prefix_fits(const char *argument)
{
	const char *setting = getenv("CLAUDE_CODE_SHELL_PREFIX");

	return setting && setting[0] && argument[0] != '-';
}

/* Hooks and MCP servers are told the directory. The Bash tool is told only the process. */
static char *find_project(bool is_tool_call)
{
	const char *value = getenv(is_tool_call ? "CLAUDE_PID" : "CLAUDE_PROJECT_DIR");

	if (!value || !value[0])
		return NULL;

	auto_free char *path = is_tool_call ? xasprintf("/proc/%s/cwd", value) : xstrdup(value);

	return realpath(path, NULL);
}

int prefix_open(const char *argument, struct prefix *ret_prefix, struct error *err)
{
	int result = wrapper_parse(argument, &ret_prefix->wrapper, err);

	ret_prefix->project = find_project(ret_prefix->wrapper.cwd_file != NULL);
	if (result == 0 && !ret_prefix->project)
		return error_msg(err,
		                 "cannot find Claude Code's directory from CLAUDE_PID or "
		                 "CLAUDE_PROJECT_DIR; to run a line yourself, give it as -c LINE");
	return result;
}

void prefix_close(struct prefix *prefix)
{
	wrapper_free(&prefix->wrapper);
	free(take_ptr(&prefix->project));
}

/* Whether text that followed the line would become a part of it, as of a here-document. */
static bool is_unfinished(const char *line)
{
	struct splitter splitter = { 0 };
	struct piece piece;

	splitter_add(&splitter, line, strlen(line));
	splitter_add(&splitter, "\n", 1);
	while (splitter_next(&splitter, 0, &piece))
		free(piece.text);

	bool is_within = splitter_is_within(&splitter);

	splitter_free(&splitter);
	return is_within;
}

/* The directory is the agent's claim, and Claude Code will start a shell there, on the host. */
static void report_directory(const struct prefix *prefix, const char *claimed)
{
	auto_free char *directory = claimed[0] == '/' ? realpath(claimed, NULL) : NULL;

	if (!directory || !path_below(directory, prefix->project)) {
		say("the next command starts where this one did: cd carries over only to "
		    "directories that the host has in %s",
		    prefix->project);
		return;
	}

	auto_free char *line = xasprintf("%s\n", directory);
	int result = file_create(AT_FDCWD, prefix->wrapper.cwd_file, 0600, line);

	if (result < 0)
		say("cd does not carry over: cannot make %s: %s", prefix->wrapper.cwd_file,
		    strerror(-result));
}

static int run_tool_call(const struct prefix *prefix, struct shell *shell)
{
	const struct wrapper *wrapper = &prefix->wrapper;
	auto_free char *start = getcwd(NULL, 0);
	struct fd_list streams = OWN_STREAMS;

	if (wrapper->reads_nothing)
		streams.fds[STDIN_FILENO] = shell->null_fd;
	shell->shell_state.state.directory = start ? start : prefix->project;
	shell->shell_state.is_last = is_unfinished(wrapper->command);

	int status = shell_call(shell, wrapper->command, &shell->shell_state, streams);

	if (status == 0 && shell_state_read(shell->shell_state_fd, &shell->shell_state))
		report_directory(prefix, shell->shell_state.state.directory);
	return status;
}

int prefix_run(const struct prefix *prefix, const struct client *client)
{
	struct shell shell;
	struct error err;
	int status = STATUS_FAILED;

	if (!prefix->wrapper.cwd_file)
		return client_call(client, &(struct call){ .line = prefix->wrapper.command,
		                                           .fds = OWN_STREAMS });
	if (shell_open(client, false, &shell, &err) < 0)
		say("%s", err.text);
	else
		status = run_tool_call(prefix, &shell);
	shell_close(&shell);
	return status;
}
