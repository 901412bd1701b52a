/*
 * A supervisor's connection to its command's session, which it gets from its monitor. Call
 * session_client_begin() if the container was made ahead, then session_client_release() and
 * session_client_close(). All do nothing under `writes = none`.
 */
#pragma once

#include "base/error.h"
#include "wire/changed_files.h"
#include "wire/channel.h"

struct session_client {
	struct channel channel; /* Until the command begins, readable once the mounts are stale. */
	uint64_t bytes_kept; /* What the account's sessions hold. It counts against the command. */
	struct changed_files changed; /* For the next `end`. */
	struct buf notice; /* Lines for the caller. It outlasts session_client_close(). */
};

#define SESSION_CLIENT_NONE ((struct session_client){ .channel = channel_of(-1) })

#define SESSION_DIED "the session's process has died, so this command's changes may be lost"

/* Says that the container is made, and looks at no file before its command begins. */
void session_client_settle(struct session_client *client);
/*
 * Makes the session busy, and sets bytes_kept. It fails if the mounts are stale. The session then
 * waits some seconds for session_client_close() before it makes others.
 */
int session_client_begin(struct session_client *client);
/*
 * Call one when the command has ended, and before its caller learns so: the first if the container
 * goes on. Once it succeeds, the work will be saved even if the session is killed.
 */
int session_client_return(struct session_client *client);
/* reason may be NULL. */
int session_client_release(struct session_client *client, const char *reason);
/* The same for a line that leaves jobs. Returns the job's number, or 0 at the limit. */
int session_client_detach(struct session_client *client, uint64_t max_jobs, const char *line,
                          int output_fd);
/* Call it before the command runs. fds are those of LOOPBACK_JOIN. */
int session_client_join_loopback(struct session_client *client, const struct strv *published,
                                 const struct fd_list *fds);
/* For a job: 1 with the reason if the session wants it ended, 0, or a negative errno. */
int session_client_hear(struct session_client *client, const char **ret_reason);
/* Call it when the container is gone. */
void session_client_close(struct session_client *client);
