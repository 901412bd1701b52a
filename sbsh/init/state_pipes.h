/* The FIFOs by which bash hands over its state after a line, and then waits for init. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/buf.h"

struct state_pipes {
	int saved_fd;
	int paused_fd;
	int resume_fd;
	struct buf saved; /* The saved state, truncated if it is too large. */
	bool is_too_large;
	struct buf paused;

	bool is_paused; /* The next two are then set. */
	bool has_jobs;  /* Bash has jobs that run or have not been waited for. */
	pid_t waiter;   /* The subshell that reads resume_fd. */
};

/* Makes the FIFOs in dir_fd. Returns 0 or a negative errno. */
int state_pipes_open(int dir_fd, struct state_pipes *ret_pipes);
/* Takes in what has come, without waiting. Returns whether bash has just paused. */
bool state_pipes_read(struct state_pipes *pipes);
/* Forgets what has come, and lets bash read on. Returns 0 or a negative errno. */
int state_pipes_resume(struct state_pipes *pipes);
