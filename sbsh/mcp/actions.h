/* What each tool does. */
#pragma once

#include "mcp/tools.h"

struct tool_result {
	struct buf text;        /* An image's is its bytes in base64. */
	const char *image_type; /* NULL for text. */
};

/* Each takes arguments that fit its schema, appends what the model reads, and says if it worked. */
bool action_run(const struct tool_context *context, const json_t *arguments,
                struct tool_result *result);
bool action_read(const struct tool_context *context, const json_t *arguments,
                 struct tool_result *result);
bool action_write(const struct tool_context *context, const json_t *arguments,
                  struct tool_result *result);
bool action_edit(const struct tool_context *context, const json_t *arguments,
                 struct tool_result *result);
bool action_diff(const struct tool_context *context, const json_t *arguments,
                 struct tool_result *result);

/* Runs a line, and appends its output and any status but 0. */
bool action_line(const struct tool_context *context, const char *line, uint64_t timeout_ms,
                 struct buf *text);
