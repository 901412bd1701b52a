/*
 * One connection from the container, and those that the proxy makes for it.
 *
 * Whenever any has news, client_connection.c repeats the connection's step until nothing moves. A
 * step does what it can without waiting and may name the next. Steps read only while the other side
 * has room, which is all the back-pressure there is.
 */
#pragma once

#include "proxy/dial.h"
#include "proxy/route.h"

/* Connections past the limit that are kept long enough to be told of it. */
#define CONNECTIONS_SURPLUS_MAX 256

#define CONNECTION_TOO_MANY "the command has reached its limit of open connections; close some"

struct client_connection;

struct step {
	void (*advance)(struct client_connection *connection);
	void (*expire)(struct client_connection
	                       *connection); /* At the deadline. NULL closes the connection. */
};

struct client_connection {
	LIST_ENTRY(client_connection) list;
	struct proxy *proxy;
	struct waker waker;
	struct event *timer;
	const struct step *step; /* NULL once the connection is to be closed. */
	uint64_t deadline;
	uint64_t woken_us;
	uint64_t changes; /* Grows with all progress that the streams do not count. */
	struct arrival arrival;
	bool surplus; /* Past the limit on connections: it is only told so. */
	struct stream client;
	struct http2 *http2; /* NULL unless the client speaks HTTP/2. */
	LIST_HEAD(, server) servers;
	char *http1_host; /* The last that turned HTTP/2 down, or NULL. */
	TAILQ_HEAD(, exchange) exchanges;
	struct tunnel *tunnel; /* NULL unless the connection is a tunnel. */
};

/* Takes over fd. */
void connection_accept(struct proxy *proxy, int fd, uint32_t address, uint16_t port);
/* Whether the client may have sent something that has not yet gone out. */
bool connection_is_sending(const struct client_connection *connection);
/* How many bytes its open connections to servers have sent. */
uint64_t connection_bytes_sent(const struct client_connection *connection);
/* Closes the connection because the command has ended, and records what was under way. */
void connection_end(struct client_connection *connection);

/* For the steps. A limit of 0 ms is none. */
void connection_go(struct client_connection *connection, const struct step *step,
                   uint32_t limit_ms);
/* Closes the connection once the client has received what is queued. */
void connection_wind_down(struct client_connection *connection);
/* The same, but with a reset, so that the client does not take what it has for the whole. */
void connection_abort(struct client_connection *connection);
/* Says and records that a protocol with the client failed. advice is "" or begins with "; ". */
void connection_report_fault(struct client_connection *connection, const char *protocol,
                             const char *fault, const char *advice);
bool connection_has_room(const struct client_connection *connection, const struct stream *stream);
/* Why nothing more can be let out on this connection, or NULL. */
const char *connection_limit_reached(const struct client_connection *connection);
