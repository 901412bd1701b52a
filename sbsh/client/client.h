/* The caller's side of a command. It needs libc alone. */
#pragma once

#include <signal.h>

#include "base/error.h"
#include "wire/messages.h"

/* How to reach a supervisor: through sbshd, or by forking one. */
struct client {
	/* Returns a new connection, good for one command, or a negative errno. */
	int (*connect)(const void *context, struct error *err);
	const void *context;
	const char *origin;
	const char *remote;
	const char *key; /* NULL unless it is an SSH login. */
};

/* The caller keeps all of it. */
struct call {
	const char *line;
	struct strv args;
	struct fd_list fds;  /* The command's three streams, and perhaps a shell state
	                        (wire/shell_state.h). */
	sigset_t *passed_on; /* If not NULL, gains each signal that was sent to the command. */
	/* For a script. It is open from when a command keeps its container until that has ended. */
	struct channel *kept;
};

/* Fails if the line is past the limit. */
int client_check_line(const char *line, struct error *err);

/* This process's own streams, for a call. */
#define OWN_STREAMS \
	{ \
		{ 0, 1, 2 }, STREAM_COUNT \
	}

/*
 * Runs one line in a new connection, passes signals on, and returns the status. What sbsh has to
 * say, its own failures included, goes to the call's standard error. The environment and the
 * session are this process's. The signals of forwarded_signals, and SIGTSTP, are left blocked.
 */
int client_call(const struct client *client, const struct call *call);

/*
 * Dies of SIGINT, as bash would, if a call has passed that on and status says that it was fatal.
 * Only so does a calling shell leave its loop.
 */
void client_die_if_interrupted(int status);

/* Has a kept container end, if it has not, and returns its status. */
int client_release(struct channel *kept);

/* signals_open() for SIGHUP, SIGINT and SIGTERM, less those that the caller ignores. */
int client_open_ending_signals(void);
