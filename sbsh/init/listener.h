/*
 * Answers the seccomp notifications of a command under `trace = auto`. Without the gate they are
 * its execs, which are recorded, and the calls that init/restart.h must know of. With the gate they
 * are its attempts to debug, which are explained.
 */
#pragma once

#include "init/gate.h"
#include "init/loopback.h"

/* Answers one, once poll() has found fd readable. Fails if a record cannot be sent. */
int listener_serve(int fd, struct gate *gate, struct loopback *loopback);

/* Without the gate: takes whatever waitpid() has said of a process, and resumes a stopped one. */
void listener_on_wait(int fd, struct tasks *tasks, pid_t pid, int wait_status);

/* Waits for the exec of a bash that has just been released, and lets that exec pass. */
bool listener_pass_bash(int fd, pid_t bash);
