/* One command on behalf of a tool, with its input given and its output collected. */
#pragma once

#include "client/client.h"
#include "mcp/excerpt.h"

struct tool_command {
	const char *line;
	const struct bytes *input; /* NULL for /dev/null. */
	uint64_t timeout_ms;       /* 0 means the policy's timeout. */
	bool stops_at_max;         /* Whether output past out.max is of no use. */
	struct excerpt out;
	struct excerpt err;
	int status;
};

/* Fills in out, err and status. The command is hung up on if this process is killed. */
void tool_command_run(const struct client *client, struct tool_command *tool_command);
void tool_command_free(struct tool_command *tool_command);

#define auto_tool_command __attribute__((cleanup(tool_command_free)))
