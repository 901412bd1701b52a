/*
 * A command's hold on the layer that takes its writes. Under `writes = keep` the layer's keeper is
 * found by a socket beside the log, named for the engine's scope, the account and the session.
 *
 * lease_reserve() and then lease_begin(), or lease_take() for both; lease_release(); lease_close().
 * Under `writes = none` they do nothing.
 */
#pragma once

#include "policy/account.h"
#include "run/engine.h"
#include "wire/channel.h"

struct lease {
	struct channel keeper; /* Between reserve and begin, readable once the tree is stale. */
	int tree_fd;           /* From layer_share(); -1 under `writes = none`. */
	uint64_t bytes_kept; /* What the account's sessions hold, which counts against the command.
	                      */
};

#define LEASE_NONE ((struct lease){ .keeper = channel_of(-1), .tree_fd = -1 })

struct lease_request {
	const struct engine *engine;
	const struct account *account;
	const struct profile *profile;
	const char *session;
	int dir_fd; /* The log's state directory. */
	bool ahead; /* No command has come yet. */
};

/*
 * Gets the tree, and leaves the session idle. Starts a keeper if the session has none, unless it
 * is kept and the request is ahead: that gives -ENOENT. Call lease_close() whatever the result.
 */
int lease_reserve(const struct lease_request *request, struct lease *lease, struct error *err);
/* Says that the container is made, and will look at no file before lease_begin(). That speeds it.
 */
void lease_settle(struct lease *lease);
/*
 * Makes the session busy, and sets bytes_kept. -ESTALE if the tree is no longer the session's. The
 * keeper then waits some seconds for lease_close() before it makes another.
 */
int lease_begin(struct lease *lease, struct error *err);
/* Both in one step, which cannot go stale. */
int lease_take(const struct lease_request *request, struct lease *lease, struct error *err);
/* Call it when the command has ended, and before its caller learns so. */
void lease_release(struct lease *lease);
/* Call it when the container is gone. */
void lease_close(struct lease *lease);

/* Has the keepers of the engine's scope record what they drop, and waits until they have gone. */
void lease_stop_keepers(const struct engine *engine);
