/* sbshd's main loop. It forks for everything that could wait: look-ups, the log, each command. */
#pragma once

#include "supervisor/engine.h"

/*
 * Serves until SIGTERM or SIGINT, then stops every command and waits for its record. config is the
 * policy's path, or NULL for the usual one. It closes listen_fd.
 */
int server_run(struct engine *engine, int listen_fd, const char *config, struct error *err);
