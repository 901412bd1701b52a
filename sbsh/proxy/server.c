#include "proxy/server.h"

#include "base/text.h"
#include "proxy/http1.h"

static void server_free(struct server *server)
{
	struct link *link = server->link;

	stream_close(&server->stream);
	dial_free(server->dial);
	link->changes += server->stream.changes + 1;
	link->proxy->server_count--;
	LIST_REMOVE(server, list);
	free(server);
}

static bool close_an_idle_one(struct proxy *proxy)
{
	struct server *server;
	struct link *link;

	LIST_FOREACH(link, &proxy->links, list) {
		LIST_FOREACH(server, &link->servers, list) {
			if (server->users == 0) {
				server_free(server);
				return true;
			}
		}
	}
	return false;
}

struct server *server_open(struct link *link, const struct authority *to, enum dial_kind kind)
{
	struct proxy *proxy = link->proxy;

	if (proxy->server_count >= proxy->limits.connections && !close_an_idle_one(proxy))
		return NULL;

	struct server *server = xcalloc(1, sizeof(*server));

	server->link = link;
	server->users = 1;
	server->dial = dial_new(proxy, to, kind, &server->stream, &link->waker);
	LIST_INSERT_HEAD(&link->servers, server, list);
	proxy->server_count++;
	link->changes++;
	return server;
}

bool server_is_ready(const struct server *server)
{
	return server->dial->stage == DIAL_DONE;
}

const struct side_ops *server_ops(const struct server *server)
{
	(void)server;
	return &http1_server_ops;
}

/* A server that speaks between requests is closing, or cannot be understood any more. */
static bool is_finished(struct server *server)
{
	return server->spent || !server_is_ready(server) || stream_peek(&server->stream).len > 0 ||
	       server->stream.ended;
}

struct server *server_join(struct link *link, const struct route *route)
{
	struct server *server;

	LIST_FOREACH(server, &link->servers, list) {
		if (server->users == 0 && streq(server->dial->to.host, route->to.host) &&
		    !is_finished(server)) {
			server->users++;
			return server;
		}
	}
	return server_open(link, &route->to, link->arrival.tls ? DIAL_TLS : DIAL_HTTP);
}

void server_leave(struct server *server)
{
	server->users--;
}

void servers_receive(struct link *link)
{
	for (struct server *next, *server = LIST_FIRST(&link->servers); server; server = next) {
		next = LIST_NEXT(server, list);
		if (server->users == 0 && is_finished(server))
			server_free(server);
		else if (server->dial->stage < DIAL_DONE)
			dial_advance(server->dial);
	}
}

void servers_send(struct link *link)
{
	struct server *server;

	LIST_FOREACH(server, &link->servers, list)
		stream_flush(&server->stream);
}

void servers_close(struct link *link)
{
	for (struct server *next, *server = LIST_FIRST(&link->servers); server; server = next) {
		next = LIST_NEXT(server, list);
		server_free(server);
	}
}
