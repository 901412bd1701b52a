/*
 * A command's hold on the layer that takes its writes. Under `writes = keep` the layer's keeper is
 * found by a socket beside the log, named for the engine's scope, the account and the session.
 */
#pragma once

#include "policy/account.h"
#include "run/engine.h"
#include "wire/channel.h"

struct lease {
	struct channel keeper;
	int tree_fd;         /* From layer_share(); -1 under `writes = none`. */
	uint64_t bytes_kept; /* What earlier commands have left, which counts against this one. */
};

#define LEASE_NONE ((struct lease){ .keeper = channel_of(-1), .tree_fd = -1 })

struct lease_request {
	const struct engine *engine;
	const struct account *account;
	const struct profile *profile;
	const char *session;
	int dir_fd; /* The log's state directory. */
};

/* Starts a keeper if the session has none. Call lease_close() whatever the result. */
int lease_take(const struct lease_request *request, struct lease *lease, struct error *err);
/* Call it when the command has ended, and before its caller learns so. */
void lease_release(struct lease *lease);
/* Call it when the container is gone. */
void lease_close(struct lease *lease);

/* Has the keepers of the engine's scope record what they drop, and waits until they have gone. */
void lease_stop_keepers(const struct engine *engine);
