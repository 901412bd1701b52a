/*
 * The keeper: the process that holds one layer (container/layer/layer.h), and lends it to
 * supervisors. Its overlays last as long as the terms that they were made on. Whenever the session
 * is idle they forget what they have seen of the host. While it is busy they can only come to hide
 * more.
 */
#pragma once

#include "container/layer/layer.h"
#include "supervisor/engine.h"
#include "wire/channel.h"

/*
 * A monitor asks the first question, and hands the connection to its supervisor, which can give no
 * other terms. The keeper closes when it leaves or a reservation goes stale.
 */
enum session_message {
	SESSION_RESERVE = 100, /* struct overlay_config; answered by GRANT with the tree, or
	                          MESSAGE_FAILED. */
	SESSION_SETTLE,        /* Its container is made, and looks at no file until it begins. */
	SESSION_BEGIN,         /* The command of a reservation has come; answered by GRANT. */
	SESSION_LEASE,         /* RESERVE and BEGIN in one, with one answer. */
	SESSION_GRANT,         /* The bytes that the account's sessions hold. */
	SESSION_RELEASE, /* The command has ended. Closing says that its mounts are gone too. */
	SESSION_YIELD,   /* Leave if idle and empty, or else answer NAME. */
	SESSION_NAME,    /* The session. */
	SESSION_STOP,    /* Leave once idle. */
};

struct session_spec {
	const struct engine *engine;
	const struct account *account;
	const char *session;
	int first_fd; /* The connection of the monitor that started it. */
	/* For a layer that is kept. Without a listener, the keeper serves first_fd and leaves. */
	int listen_fd;
	int dir_fd;              /* Where the listener is bound, */
	const char *socket_name; /* and as what. */
};

/* Call it in a process forked for the purpose. */
_Noreturn void session_serve(const struct session_spec *spec);

/* user, session and usage are NULL where they are unknown. */
void session_record_drop(const struct engine *engine, const char *user, const char *session,
                         const char *why, const struct layer_usage *usage);
