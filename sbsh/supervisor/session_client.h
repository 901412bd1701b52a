/*
 * A supervisor's connection to its command's session, which it gets from its monitor. Call
 * session_client_begin() if the container was made ahead, then session_client_release() and
 * session_client_close(). All do nothing under `writes = none`.
 */
#pragma once

#include "base/error.h"
#include "wire/channel.h"

struct session_client {
	struct channel channel; /* Until the command begins, readable once the mounts are stale. */
	uint64_t bytes_kept; /* What the account's sessions hold. It counts against the command. */
	struct buf notice;   /* Lines for the caller. It outlasts session_client_close(). */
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
int session_client_release(struct session_client *client);
/* Call it when the container is gone. */
void session_client_close(struct session_client *client);
