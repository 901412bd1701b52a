/* Parting a forked process from its parent. */
#pragma once

/* Only SIGTERM is heard from here on, by polling, and orphans of descendants come to this process.
 */
void process_detach(const char *name);

/*
 * Forks a process that is no child of the caller's, even if the caller adopts orphans, and so is
 * not waited for with the rest. Returns 0 in that process, 1 in the caller, or a negative errno.
 */
int process_fork_orphan(void);
