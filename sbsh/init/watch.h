/* Init's work while the command runs. */
#pragma once

#include "init/gate.h"
#include "wire/messages.h"

/*
 * Serves the gate, reaps orphans and passes signals on, until the line has ended. child_fd is a
 * descriptor for SIGCHLD. Fails if the runner has gone.
 */
int watch_command(struct gate *gate, pid_t bash, int child_fd, struct outcome *ret_outcome);
