/*
 * The keeper: the process that holds one layer (container/layer.h), and lends it to supervisors.
 * Commands that overlap share its overlays, and the first of an idle session gets new ones.
 */
#pragma once

#include "container/layer.h"
#include "run/engine.h"
#include "wire/channel.h"

/* Between a supervisor and a keeper. A keeper that is leaving answers by closing. */
enum keeper_message {
	KEEPER_LEASE = 100, /* struct lease_terms; answered by GRANT or MESSAGE_FAILED */
	KEEPER_GRANT,       /* The bytes in use, with the tree from layer_share(). */
	KEEPER_RELEASE,     /* The command has ended. Closing says that its mounts are gone too. */
	KEEPER_YIELD,       /* Leave if idle and empty, or else answer NAME. */
	KEEPER_NAME,        /* The session. */
	KEEPER_STOP,        /* Leave once idle. */
};

struct keeper_spec {
	const struct engine *engine;
	const struct account *account;
	const char *session;
	int first_fd; /* The connection of the supervisor that started it. */
	/* For a layer that is kept. Without a listener, the keeper serves first_fd and leaves. */
	int listen_fd;
	int dir_fd;              /* Where the listener is bound, */
	const char *socket_name; /* and as what. */
};

/* Call it in a process forked for the purpose. */
_Noreturn void keeper_serve(const struct keeper_spec *spec);

/* user, session and usage are NULL where they are unknown. */
void keeper_record_drop(const struct engine *engine, const char *user, const char *session,
                        const char *why, const struct layer_usage *usage);

void keeper_pack_terms(const struct layer_spec *layer, uint64_t keep_for_ms, struct buf *out);
