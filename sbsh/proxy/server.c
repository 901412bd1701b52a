#include "proxy/server.h"

#include "base/clock.h"
#include "base/text.h"
#include "proxy/http/http1.h"
#include "proxy/http/http2.h"
#include "proxy/http/http2_side.h"

static void server_free(struct server *server)
{
	struct client_connection *connection = server->connection;

	if (server->http2 && server->stream.event) {
		http2_finish(server->http2);
		stream_flush(&server->stream);
	}
	http2_free(server->http2);
	stream_close(&server->stream);
	dial_free(server->dial);
	connection->changes += server->stream.changes + 1;
	connection->proxy->server_count--;
	LIST_REMOVE(server, list);
	free(server);
}

static bool close_an_idle_one(struct proxy *proxy)
{
	struct server *server;
	struct client_connection *connection;

	LIST_FOREACH(connection, &proxy->connections, list) {
		LIST_FOREACH(server, &connection->servers, list) {
			if (server->users == 0) {
				server_free(server);
				return true;
			}
		}
	}
	return false;
}

struct server *server_open(struct client_connection *connection, const struct authority *to,
                           enum dial_kind kind)
{
	struct proxy *proxy = connection->proxy;

	if (proxy->server_count >= proxy->limits.connections && !close_an_idle_one(proxy))
		return NULL;

	struct server *server = xcalloc(1, sizeof(*server));

	server->connection = connection;
	server->users = 1;
	server->dial = dial_new(proxy, to, kind, &server->stream, &connection->waker);
	LIST_INSERT_HEAD(&connection->servers, server, list);
	proxy->server_count++;
	connection->changes++;
	return server;
}

/* Until a server's SETTINGS frame comes, its limit on streams is unknown. */
static bool awaits_settings(const struct server *server)
{
	return server->dial->stage == DIAL_DONE && server->http2 && !server->http2->greeted;
}

bool server_is_pending(const struct server *server)
{
	return server->dial->stage < DIAL_DONE || awaits_settings(server);
}

/* Without TLS, the server may not speak HTTP/2 at all, and could take the frames for requests. */
bool server_is_ready(const struct server *server)
{
	if (awaits_settings(server))
		return server->stream.tls && server->requests == 0;
	return server->dial->stage == DIAL_DONE;
}

bool server_is_overbooked(const struct server *server)
{
	return server->users > 1 &&
	       (!server->http2 || server->users > http2_capacity(server->http2));
}

void server_insists_on_http1(struct server *server)
{
	free(server->connection->http1_host);
	server->connection->http1_host = xstrdup(server->dial->to.host);
}

const struct side_ops *server_ops(const struct server *server)
{
	return server->http2 ? &http2_server_ops : &http1_server_ops;
}

static bool is_finished(struct server *server)
{
	if (server->spent || server->dial->stage > DIAL_DONE)
		return true;
	if (server->http2)
		return http2_capacity(server->http2) == 0;
	/* If HTTP/1 speaks between requests, it is closing, or cannot be understood any more. */
	return server->users == 0 && (!server_is_ready(server) ||
	                              stream_peek(&server->stream).len > 0 || server->stream.ended);
}

static bool may_be_http2(enum dial_kind kind)
{
	return kind == DIAL_TLS || kind == DIAL_HTTP2;
}

static bool has_free_stream(struct server *server, enum dial_kind kind)
{
	if (is_finished(server))
		return false;
	if (server->http2)
		return may_be_http2(kind) && server->users < http2_capacity(server->http2);
	return server->users == 0 ||
	       (server_is_pending(server) && may_be_http2(server->dial->kind));
}

/* Without TLS nothing is negotiated, so a host is tried with HTTP/2 only if the client did so. */
static enum dial_kind choose_kind(const struct client_connection *connection,
                                  const struct route *route)
{
	bool http1 = route->websocket ||
	             (connection->http1_host && streq(connection->http1_host, route->to.host));

	if (connection->arrival.tls)
		return http1 ? DIAL_TLS_HTTP1 : DIAL_TLS;
	return http1 || !connection->http2 ? DIAL_HTTP : DIAL_HTTP2;
}

struct server *server_join(struct client_connection *connection, const struct route *route)
{
	enum dial_kind kind = choose_kind(connection, route);
	struct server *server;

	LIST_FOREACH(server, &connection->servers, list) {
		if (streq(server->dial->to.host, route->to.host) && has_free_stream(server, kind)) {
			server->users++;
			return server;
		}
	}
	return server_open(connection, &route->to, kind);
}

void server_leave(struct server *server)
{
	server->users--;
}

static void dial_for_http1(struct server *server)
{
	struct authority to = server->dial->to;
	struct client_connection *connection = server->connection;

	server_insists_on_http1(server);
	http2_free(take_ptr(&server->http2));
	stream_close(&server->stream);
	dial_free(server->dial);
	server->dial =
		dial_new(connection->proxy, &to, DIAL_HTTP, &server->stream, &connection->waker);
	connection->changes++;
}

static void advance_dial(struct server *server)
{
	struct dial *dial = server->dial;
	enum dial_stage stage = dial_advance(dial);

	/* A further proxy may allow CONNECT only to the port of HTTPS. */
	if (stage == DIAL_FAILED && dial->kind == DIAL_HTTP2 && dial->through_proxy)
		dial_for_http1(server);
	if (stage != DIAL_DONE || !may_be_http2(dial->kind))
		return;
	if (dial->kind == DIAL_HTTP2 || tls_chose_http2(server->stream.tls))
		server->http2 = http2_new(server->connection->proxy, &server->stream, false);
	else
		server_insists_on_http1(server);
}

static void receive_http2(struct server *server)
{
	struct dial *dial = server->dial;

	http2_receive(server->http2);
	if (!awaits_settings(server) ||
	    (!http2_is_over(server->http2) && clock_us() < dial->deadline))
		return;
	if (dial->kind == DIAL_HTTP2) {
		dial_for_http1(server);
		return;
	}
	error_format(&dial->fault, 0, "%s chose HTTP/2 and does not speak it", dial->to.host);
	dial->stage = DIAL_FAILED;
}

/* A single stream blocks no other, so its bytes can wait in the kernel. */
static bool waits_for_client(const struct server *server)
{
	const struct client_connection *connection = server->connection;
	const struct exchange *exchange = TAILQ_FIRST(&connection->exchanges);

	return !connection->http2 && exchange && exchange->server == server && exchange->status &&
	       exchange->sent.whole &&
	       (!connection_has_room(connection, &connection->client) ||
	        exchange->service.stream->body.len > 0);
}

void servers_receive(struct client_connection *connection)
{
	for (struct server *next, *server = LIST_FIRST(&connection->servers); server;
	     server = next) {
		next = LIST_NEXT(server, list);
		if (server->http2 && !waits_for_client(server))
			receive_http2(server);
		if (server->users == 0 && is_finished(server))
			server_free(server);
		else if (server->dial->stage < DIAL_DONE)
			advance_dial(server);
	}
}

void servers_send(struct client_connection *connection)
{
	struct server *server;

	LIST_FOREACH(server, &connection->servers, list) {
		if (server->http2)
			http2_send(server->http2);
		stream_flush(&server->stream);
	}
}

void servers_close(struct client_connection *connection)
{
	for (struct server *next, *server = LIST_FIRST(&connection->servers); server;
	     server = next) {
		next = LIST_NEXT(server, list);
		server_free(server);
	}
}
