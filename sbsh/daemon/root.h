/*
 * The split between sbshd and root. root_split() leaves one small process as root, which forks a
 * monitor (monitor/monitor.h) for each supervisor, and makes the caller another user.
 */
#pragma once

#include "daemon/listener.h"
#include "supervisor/engine.h"

/*
 * Sets engine->root_fd. On it, MESSAGE_CLIENT with a socket asks for a monitor, MESSAGE_FINISHED is
 * echoed once no monitor is left, and MESSAGE_STOP has root clear up and leave. MESSAGE_FAILED
 * comes back when a monitor has left work for a sweep. The caller keeps one capability, to read any
 * file.
 */
int root_split(struct engine *engine, const struct listener *listener, struct error *err);
