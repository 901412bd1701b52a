/*
 * The connections to servers that the proxy makes for one client connection. They serve no other.
 */
#pragma once

#include "proxy/client_connection.h"

struct server {
	LIST_ENTRY(server) list;
	struct client_connection *connection;
	struct stream stream;
	struct dial *dial;
	struct http2 *http2; /* NULL unless the server speaks HTTP/2. */
	size_t users;        /* Exchanges that use it or wait for it, or a tunnel. */
	uint64_t requests;   /* How many have been sent. */
	bool spent;          /* No further request may be sent. */
};

/*
 * Each gives a connection of which the caller is a user until server_leave(), or NULL if the
 * command has too many. The first makes a new one, and the second looks for one that is free.
 */
struct server *server_open(struct client_connection *connection, const struct authority *to,
                           enum dial_kind kind);
struct server *server_join(struct client_connection *connection, const struct route *route);
void server_leave(struct server *server);

/* If a server is neither pending nor ready, its dial has the error. */
bool server_is_pending(const struct server *server);
bool server_is_ready(const struct server *server);
/* Whether more users have waited for it than it turns out to take. */
bool server_is_overbooked(const struct server *server);
/* Stops offering HTTP/2 to the server's host, for this client connection. */
void server_insists_on_http1(struct server *server);
NEVER_NULL const struct side_ops *server_ops(const struct server *server);

/* Before and after each step of the connection. */
void servers_receive(struct client_connection *connection);
void servers_send(struct client_connection *connection);
/* None may have a user. */
void servers_close(struct client_connection *connection);
