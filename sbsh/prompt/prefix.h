/*
 * Being Claude Code's CLAUDE_CODE_SHELL_PREFIX. Of a call of its Bash tool, only the model's
 * command runs. A hook or an MCP server is an ordinary line. All of them run in a container.
 */
#pragma once

#include "client/client.h"
#include "prompt/wrapper.h"

struct prefix {
	struct wrapper wrapper;
	char *project; /* Claude Code's own directory, which no cd moves. Canonical. */
};

/* Whether the last of a program's arguments may be what Claude Code gives its prefix. */
bool prefix_fits(const char *argument);

/* Call prefix_close() whatever the result. */
int prefix_open(const char *argument, struct prefix *ret_prefix, struct error *err);
void prefix_close(struct prefix *prefix);

#define auto_prefix __attribute__((cleanup(prefix_close)))

/* Starts in this process's directory, tells Claude Code where it ended, and returns the status. */
int prefix_run(const struct prefix *prefix, const struct client *client);
