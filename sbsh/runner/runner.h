/* The runner: the unprivileged process that owns one container and relays its streams. */
#pragma once

#include "monitor/command_resources.h"

/*
 * Forks it, and returns the socket to it or a negative errno. It makes the container at once, and
 * then waits for a request. Its MESSAGE_ACCEPTED carries the working directory as a string.
 */
int runner_start(const struct command_resources *resources, bool parks, pid_t *ret_pid,
                 struct error *err);

/* Its life from when it has become the account. chdir_errno is from root's entering the workspace.
 */
_Noreturn void runner_serve(const struct command_resources *resources, bool parks, int chdir_errno,
                            struct channel supervisor);
