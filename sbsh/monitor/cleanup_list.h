/*
 * A file beside the log, named by a command's id, that lists what its monitor makes on the host.
 * The monitor holds it locked. If the monitor is killed, the next sweep finds the file unlocked,
 * even after all of sbshd was killed, and finishes the work.
 */
#pragma once

#include "monitor/monitor.h"

/* Returns the locked file's descriptor, or a negative errno. Call it before making anything. */
int cleanup_list_create(const struct monitor *monitor, struct error *err);
/* Removes the cgroup or the container, and then the list. */
int cleanup_list_remove(int state_fd, const char *id, struct error *err);
/* Does so for each list without a monitor, whose command also gets any `end` that it lacks. */
int cleanup_list_sweep(const char *log_path, struct error *err);
