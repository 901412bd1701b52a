/*
 * A command's hold on the layer that takes its writes. Under `writes = keep` the layer's keeper is
 * found by a socket beside the log, named for the engine's scope, the account and the session.
 *
 * The warden calls lease_take(), and hands the socket on. The supervisor calls lease_begin() if
 * that was ahead, lease_release() and lease_close(), which do nothing under `writes = none`.
 */
#pragma once

#include "supervisor/engine.h"
#include "monitor/monitor_config.h"
#include "wire/channel.h"

struct lease {
	struct channel keeper; /* Until it begins, readable once the tree is stale. */
	int tree_fd;           /* From layer_share(); -1 under `writes = none`. */
	uint64_t bytes_kept; /* What the account's sessions hold, which counts against the command.
	                      */
};

#define LEASE_NONE ((struct lease){ .keeper = channel_of(-1), .tree_fd = -1 })

struct lease_request {
	const struct engine *engine;
	const struct account *account; /* With the ids that write. */
	const struct order *order;
	const char *session;
	int dir_fd; /* The log's state directory. */
	bool ahead; /* No command has come yet. */
};

/*
 * Gets the tree, and makes the session busy unless the request is ahead. Starts a keeper if the
 * session has none, unless it is kept and the request is ahead: that gives -ENOENT. Call
 * lease_close() whatever the result.
 */
int lease_take(const struct lease_request *request, struct lease *lease, struct error *err);
/* Says that the container is made, and will look at no file before lease_begin(). That speeds it.
 */
void lease_settle(struct lease *lease);
/*
 * Makes the session busy, and sets bytes_kept. -ESTALE if the tree is no longer the session's. The
 * keeper then waits some seconds for lease_close() before it makes another.
 */
int lease_begin(struct lease *lease, struct error *err);
/* Call it when the command has ended, and before its caller learns so. */
void lease_release(struct lease *lease);
/* Call it when the container is gone. */
void lease_close(struct lease *lease);

/* Has the keepers of the engine's scope record what they drop, and waits until they have gone. */
void lease_stop_keepers(const struct engine *engine);
