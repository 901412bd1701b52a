/* sbsh-root: the process that stays root, and forks a monitor (monitor.h) for each supervisor. */
#pragma once

#include "monitor/listener.h"
#include "supervisor/engine.h"

/*
 * Forks it, and returns the socket to it. On that, MESSAGE_CLIENT with a socket asks for a monitor,
 * MESSAGE_FINISHED is echoed once no monitor is left, and MESSAGE_STOP has root clear up and leave.
 * MESSAGE_FAILED comes back when a monitor has left work for a sweep.
 */
int root_start(const struct engine *engine, struct listener *listener, struct error *err);
