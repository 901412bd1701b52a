/* Init's work while the command runs: watch_start(), watch_next() until WATCH_ENDED. */
#pragma once

#include "init/gate.h"
#include "init/loopback.h"
#include "init/state_pipes.h"
#include "wire/messages.h"

struct watch {
	struct gate *gate;
	struct state_pipes *pipes; /* NULL for a line that stands alone. */
	int child_fd;              /* For SIGCHLD. */
	int listener_fd;           /* For seccomp notifications, or -1. */
	pid_t bash;
	bool shares_session; /* With bash. */
	struct loopback loopback;
	int bash_status;
	uint64_t deadline; /* Set when bash has ended. */
	bool is_detached;  /* The line has returned, and its jobs go on. */
	bool more_events;
	bool empty;
};

enum watch_event {
	WATCH_ENDED,
	WATCH_PAUSED,  /* Bash has run its line, and saved its state. */
	WATCH_MESSAGE, /* From the runner, and no signal. */
};

/* Takes the struct with its first seven fields set. */
void watch_start(struct watch *watch);
/*
 * Serves the gate, reaps orphans and passes signals on. Returns the next event, or a negative errno
 * if the runner has gone.
 */
int watch_next(struct watch *watch, struct message *ret_message);
struct outcome watch_outcome(const struct watch *watch);
/* Once bash has ended: gives the other processes a moment before WATCH_ENDED. */
void watch_linger(struct watch *watch);
/* After WATCH_ENDED: the next comes only when the last process has gone. */
void watch_detach(struct watch *watch);
