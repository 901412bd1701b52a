/* The connections that the proxy makes for one link. They serve no other link. */
#pragma once

#include "proxy/client_connection.h"

struct server {
	LIST_ENTRY(server) list;
	struct client_connection *connection;
	struct stream stream;
	struct dial *dial;
	struct http2 *http2; /* NULL unless it speaks that. */
	size_t users;        /* Exchanges that use it or wait for it, or a tunnel. */
	uint64_t requests;   /* That it has been sent. */
	bool spent;          /* It takes no further request. */
};

/*
 * Each gives a connection of which the caller is a user until server_leave(), or NULL if the
 * command has too many. The first makes a new one, and the second looks for one that is free.
 */
struct server *server_open(struct client_connection *connection, const struct authority *to,
                           enum dial_kind kind);
struct server *server_join(struct client_connection *connection, const struct route *route);
void server_leave(struct server *server);

/* If it is neither, its dial has the fault. */
bool server_is_pending(const struct server *server);
bool server_is_ready(const struct server *server);
/* Whether more users have waited for it than it turns out to take. */
bool server_is_overbooked(const struct server *server);
/* Its host is not offered HTTP/2 again on this link. */
void server_insists_on_http1(struct server *server);
NEVER_NULL const struct side_ops *server_ops(const struct server *server);

/* Before and after each step of the link. */
void servers_receive(struct client_connection *connection);
void servers_send(struct client_connection *connection);
/* None may have a user. */
void servers_close(struct client_connection *connection);
