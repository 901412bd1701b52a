/* The tools that the server offers. Each runs ordinary commands, so the policy decides as ever. */
#pragma once

#include "client/client.h"
#include "mcp/rpc.h"

struct tool_context {
	const struct client *client;
	int lock_fd; /* Any file, shared by all calls: those that write take turns by it. */
};

/* Both wait for their commands, and append the answer to the request. */
void tools_list(const struct tool_context *context, const struct rpc_request *request,
                struct buf *answer);
void tools_call(const struct tool_context *context, const struct rpc_request *request,
                struct buf *answer);
