/*
 * A command's hold on the layer that takes its writes. Under `writes = keep` the layer's keeper is
 * found by a socket beside the log, named for the engine's scope, the account and the session.
 *
 * The monitor calls session_handle_take(), and hands the socket on. The supervisor calls
 * session_handle_begin() if that was ahead, session_handle_release() and session_handle_close(),
 * which do nothing under `writes = none`.
 */
#pragma once

#include "monitor/monitor_config.h"
#include "supervisor/engine.h"
#include "wire/channel.h"

struct session_handle {
	struct channel channel; /* Until it begins, readable once the tree is stale. */
	int tree_fd;            /* From layer_share(); -1 under `writes = none`. */
	uint64_t bytes_kept; /* What the account's sessions hold, which counts against the command.
	                      */
};

#define SESSION_HANDLE_NONE ((struct session_handle){ .channel = channel_of(-1), .tree_fd = -1 })

struct session_handle_request {
	const struct engine *engine;
	const struct account *account; /* With the ids that write. */
	const struct monitor_config *config;
	const char *session;
	int dir_fd; /* The log's state directory. */
	bool ahead; /* No command has come yet. */
};

/*
 * Gets the tree, and makes the session busy unless the request is ahead. Starts a keeper if the
 * session has none, unless it is kept and the request is ahead: that gives -ENOENT. Call
 * session_handle_close() whatever the result.
 */
int session_handle_take(const struct session_handle_request *request,
                        struct session_handle *session_handle, struct error *err);
/* Says that the container is made, and will look at no file before session_handle_begin(). That
 * speeds it.
 */
void session_handle_settle(struct session_handle *session_handle);
/*
 * Makes the session busy, and sets bytes_kept. -ESTALE if the tree is no longer the session's. The
 * keeper then waits some seconds for session_handle_close() before it makes another.
 */
int session_handle_begin(struct session_handle *session_handle, struct error *err);
/* Call it when the command has ended, and before its caller learns so. */
void session_handle_release(struct session_handle *session_handle);
/* Call it when the container is gone. */
void session_handle_close(struct session_handle *session_handle);

/* Has the keepers of the engine's scope record what they drop, and waits until they have gone. */
void sessions_stop(const struct engine *engine);
