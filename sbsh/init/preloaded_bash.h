/*
 * A bash that is loaded before its command comes. It is started as `bash -c BLANKS`, with the
 * environment and the kinds of streams that the command is expected to have, and stopped where the
 * loader hands over to it. None of bash's own code has run by then, so once the line is written
 * over the blanks, it cannot tell that it was early.
 */
#pragma once

#include "init/bash.h"

/* A zeroed struct spare is none. */
struct spare {
	struct command forecast;
	struct streams streams;
	pid_t pid;
	uintptr_t line_address;
};

/* Leaves none if the forecast is empty or anything fails. */
void spare_start(const struct message *forecast, struct spare *spare);

/* Gives it the command's line, ready for bash_release(); or ends it, if it does not suit. */
bool spare_take(struct spare *spare, const struct command *command, struct streams *ret_streams,
                struct bash *ret_bash);
