/*
 * The keeper: the process that holds one layer (container/layer/layer.h), and lends it to supervisors.
 * Its overlays last as long as the terms that they were made on. Whenever the session is idle they
 * forget what they have seen of the host. While it is busy they can only come to hide more.
 */
#pragma once

#include "container/layer/layer.h"
#include "supervisor/engine.h"
#include "wire/channel.h"

/*
 * A warden asks the first question, and hands the connection to its supervisor, which can give no
 * other terms. The keeper closes when it leaves or a reservation goes stale.
 */
enum keeper_message {
	KEEPER_RESERVE =
		100,    /* struct terms; answered by GRANT with the tree, or MESSAGE_FAILED. */
	KEEPER_SETTLE,  /* Its container is made, and looks at no file until it begins. */
	KEEPER_BEGIN,   /* The command of a reservation has come; answered by GRANT. */
	KEEPER_LEASE,   /* RESERVE and BEGIN in one, with one answer. */
	KEEPER_GRANT,   /* The bytes that the account's sessions hold. */
	KEEPER_RELEASE, /* The command has ended. Closing says that its mounts are gone too. */
	KEEPER_YIELD,   /* Leave if idle and empty, or else answer NAME. */
	KEEPER_NAME,    /* The session. */
	KEEPER_STOP,    /* Leave once idle. */
};

struct keeper_spec {
	const struct engine *engine;
	const struct account *account;
	const char *session;
	int first_fd; /* The connection of the warden that started it. */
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
