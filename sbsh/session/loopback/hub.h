/*
 * sbsh-loopback, a child of the session, joins the loopbacks of the session's containers.
 *
 * Each container keeps a network namespace of its own, with its own proxy, so no command can use
 * another's grants or have a request recorded under another's id. For each TCP port that one
 * container listens on, the hub listens in every other container, and relays the connections. Such
 * a listener is a mirror. A published port has a mirror on the host too.
 *
 * Init holds up each bind() and connect() until the mirrors are up to date, so a port opens and
 * closes for all commands at once. The hub makes no socket: init and the supervisor pass them in.
 */
#pragma once

#include "wire/channel.h"

/* Serves LOOPBACK_JOIN until the session closes the connection. */
_Noreturn void hub_run(struct channel session);
