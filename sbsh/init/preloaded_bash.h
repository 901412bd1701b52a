/*
 * A bash that is loaded before its command comes. It is started as `bash -c BLANKS`, with the
 * environment and the kinds of streams that the command is expected to have, and stopped once it
 * has its libraries and its locale. It has not looked at its arguments, the time or its directory
 * by then, so once the line is written over the blanks, it cannot tell that it was early.
 */
#pragma once

#include "init/bash.h"

/* A zeroed struct means that no bash is preloaded. */
struct preloaded_bash {
	struct command expected_env;
	struct streams streams;
	struct bash bash;
	uintptr_t line_address;
};

/* Starts no bash if expected_env is empty or anything fails. */
void preloaded_bash_start(const struct message *expected_env, const struct ruleset *rules,
                          struct preloaded_bash *preloaded_bash);

/*
 * Writes the command's line into bash, ready for bash_release(). If the command needs another
 * environment, kills bash and returns false.
 */
bool preloaded_bash_take(struct preloaded_bash *preloaded_bash, const struct command *command,
                         struct streams *ret_streams, struct bash *ret_bash);
