/*
 * The messages of sbsh-loopback (session/loopback/hub.h). For each running command it has one
 * connection to init and one to the supervisor.
 */
#pragma once

#include "wire/channel.h"

#define LOOPBACK_PATIENCE_MS 5000

enum loopback_message {
	/* From the session: the published ports, with the command's two connections. */
	LOOPBACK_JOIN = 500,
	LOOPBACK_SYNC, /* From init: bring the mirrors up to date. Answered by SYNCED. */
	LOOPBACK_SYNCED,
	LOOPBACK_LEFT, /* To the supervisor: init has hung up. A close without this is a failure. */

	/* Each of the next four has an address family and a port, and is answered by ANSWER. */
	LOOPBACK_SOCKET,    /* To init: a new TCP socket, or for AF_NETLINK one of sock_diag. */
	LOOPBACK_PUBLISH,   /* To the supervisor: a socket that is bound on the host's loopback. */
	LOOPBACK_CONNECTED, /* To the supervisor: record a connection to a published port. */
	LOOPBACK_TAKEN,  /* To the supervisor: tell the command that the host's port is in use. */
	LOOPBACK_ANSWER, /* An errno or 0, with any socket. */
};

/* result is a negative errno, or else 0. fd is -1 for none, and stays the caller's. */
int loopback_answer(struct channel *channel, int result, int fd);
