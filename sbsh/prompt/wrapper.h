/*
 * The text that Claude Code gives its shell prefix for a call of the Bash tool:
 *
 *     PREAMBLE && eval 'COMMAND' [< /dev/null] && pwd -P >| /tmp/claude-XXXX-cwd
 *
 * The model writes COMMAND alone. The text is read from the left, so that nothing within the quotes
 * can pass for a part outside them.
 */
#pragma once

#include <stdbool.h>

#include "base/error.h"

struct wrapper {
	char *command;
	char *cwd_file; /* NULL if the text was no wrapper, and command is all of it. */
	bool reads_nothing;
};

/* Fails on text that has a part of a wrapper but not its form. Free it whatever the result. */
int wrapper_parse(const char *text, struct wrapper *ret_wrapper, struct error *err);
void wrapper_free(struct wrapper *wrapper);

#define auto_wrapper __attribute__((cleanup(wrapper_free)))
