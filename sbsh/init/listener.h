/*
 * Answers the seccomp notifications of a command under `trace = auto`. Without the gate they are
 * its execs, which are recorded. With the gate they are its attempts to debug, which are explained.
 */
#pragma once

#include "init/gate.h"
#include "init/loopback.h"

/* Answers one, once poll() has found fd readable. Fails if a record cannot be sent. */
int listener_serve(int fd, struct gate *gate, struct loopback *loopback);

/* Waits for the exec of a bash that has just been released, and lets that exec pass. */
bool listener_pass_bash(int fd, pid_t bash);
