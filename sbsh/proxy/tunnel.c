#include "proxy/tunnel.h"

#include <stdio.h>

#include "base/clock.h"
#include "proxy/server.h"

struct tunnel {
	struct connect_report report;
	struct server *server;
	uint64_t started_us;
};

void tunnel_close(struct client_connection *connection, const char *why)
{
	auto_free struct tunnel *tunnel = take_ptr(&connection->tunnel);

	if (!tunnel)
		return;
	if (tunnel->server)
		server_leave(tunnel->server);
	tunnel->report.reason = why;
	tunnel->report.duration_us = clock_us() - tunnel->started_us;
	report_connect(&connection->proxy->reporter, tunnel->report);
}

static void fail(struct client_connection *connection, bool allowed, const char *why)
{
	struct connect_report *report = &connection->tunnel->report;

	report->allowed = allowed;
	report_notice(&connection->proxy->reporter, "%s: tunnel %s:%u: %s",
	              allowed ? "failed" : "refused", report->host, report->port, why);
	tunnel_close(connection, why);
	connection_abort(connection);
}

static uint64_t pump(const struct client_connection *connection, struct stream *from,
                     struct stream *to)
{
	uint64_t moved = 0;

	for (struct bytes in; connection_has_room(connection, to) && !to->unwritable;
	     moved += in.len) {
		in = stream_peek(from);
		if (in.len == 0) {
			if (from->ended && !from->broken)
				stream_finish(to);
			break;
		}
		stream_write(to, in.data, in.len);
		stream_consume(from, in.len);
	}
	return moved;
}

static void relay(struct client_connection *connection)
{
	struct stream *client = &connection->client;
	struct stream *server = &connection->tunnel->server->stream;

	connection->tunnel->report.sent += pump(connection, client, server);
	connection->tunnel->report.received += pump(connection, server, client);
	if ((client->broken && !stream_queued(server)) ||
	    (server->broken && !stream_queued(client)) ||
	    (client->unwritable && !client->finishing)) {
		tunnel_close(connection, "the connection was reset");
		stream_reset(server);
		connection_abort(connection);
	} else if (client->unwritable && server->unwritable) {
		tunnel_close(connection, "");
		connection_wind_down(connection);
	}
}

static void await_server(struct client_connection *connection)
{
	static const struct step relaying = { .advance = relay };
	const struct dial *dial = connection->tunnel->server->dial;
	char address[INET6_ADDRSTRLEN];
	const struct net_rule *denial =
		dial->stage == DIAL_DONE ? dial_address_denial(dial, address) : NULL;
	auto_free char *why = denial ? xasprintf("the policy denies %s", denial->text) : NULL;

	if (why)
		fail(connection, false, why);
	else if (dial->stage == DIAL_DONE)
		connection_go(connection, &relaying, 0);
	else if (dial->stage > DIAL_DONE)
		fail(connection, dial->stage != DIAL_REFUSED, dial->fault.text);
}

void tunnel_open(struct client_connection *connection, const struct net_rule *rule)
{
	static const struct step dialling = { .advance = await_server };
	struct authority to = { .port = rule->port };

	connection->tunnel = xmalloc(sizeof(*connection->tunnel));
	*connection->tunnel = (struct tunnel){
		.report = { .host = rule->host,
		            .port = to.port,
		            .rule = rule->text,
		            .reason = "",
		            .allowed = true },
		.started_us = clock_us(),
	};
	if (connection_limit_reached(connection)) {
		fail(connection, false, connection_limit_reached(connection));
		return;
	}
	snprintf(to.host, sizeof(to.host), "%s", rule->host);
	connection->tunnel->server = server_open(connection, &to, DIAL_TUNNEL);
	if (!connection->tunnel->server) {
		fail(connection, false, CONNECTION_TOO_MANY);
		return;
	}
	announce_connect(&connection->proxy->reporter, &connection->tunnel->report);
	connection_go(connection, &dialling, 0);
}
