/* sbshd's main loop. It forks for everything that could wait: look-ups, the log, each command. */
#pragma once

#include "daemon/listener.h"
#include "supervisor/engine.h"

/*
 * Serves until SIGTERM or SIGINT, then stops every command and waits for its record. config is the
 * policy's path, or NULL for the usual one. Call it after root_split().
 */
int server_run(struct engine *engine, struct listener *listener, const char *config, int signal_fd,
               struct error *err);
