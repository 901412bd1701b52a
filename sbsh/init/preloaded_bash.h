/*
 * A bash that is loaded before its command comes. It is started as `bash -c BLANKS`, with the
 * environment and the kinds of streams that the command is expected to have, and stopped where the
 * loader hands over to it. None of bash's own code has run by then, so once the line is written
 * over the blanks, it cannot tell that it was early.
 */
#pragma once

#include "init/bash.h"

/* A zeroed struct preloaded_bash is none. */
struct preloaded_bash {
	struct command expected_env;
	struct streams streams;
	pid_t pid;
	uintptr_t line_address;
};

/* Leaves none if the forecast is empty or anything fails. */
void preloaded_bash_start(const struct message *expected_env,
                          struct preloaded_bash *preloaded_bash);

/* Gives it the command's line, ready for bash_release(); or ends it, if it does not suit. */
bool preloaded_bash_take(struct preloaded_bash *preloaded_bash, const struct command *command,
                         struct streams *ret_streams, struct bash *ret_bash);
