/*
 * A signal breaks off a call that waits for init to receive its seccomp notification. If the
 * handler lacks SA_RESTART, the call fails with EINTR, which no program expects of execve() or
 * bind(). Only a tracer can have the call restarted. So where there is no gate, init traces a
 * process from the moment it installs such a handler until its next exec, or until a debugger asks
 * for the process. A signal that is not watched for, or any under a debugger, can still fail an
 * exec.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* The kernel's own results for a call that a signal has broken off. */
#define ERESTARTSYS 512    /* EINTR, unless the handler has SA_RESTART. */
#define ERESTARTNOINTR 513 /* Always restarted. */

/* Takes a waiting rt_sigaction(), and traces its process if the new action calls for that. */
void restart_on_sigaction(pid_t thread, uint64_t action_address);

/* Asks a thread to stop, so that it can be released. False if init does not trace the thread. */
bool restart_interrupt(pid_t thread);

/* Resumes a stopped thread, untraced if it is to be released or has no more need of a tracer. */
void restart_on_stop(pid_t thread, int wait_status, bool is_released);

/* For a thread that is stopped at a signal: restarts a notified call that has been broken off. */
void restart_broken_call(pid_t thread);
