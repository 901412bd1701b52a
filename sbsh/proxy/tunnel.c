#include "proxy/tunnel.h"

#include <stdio.h>

#include "base/clock.h"
#include "proxy/approval.h"
#include "proxy/server.h"

struct tunnel {
	struct connect_report report;
	struct approval_wait approval;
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
	approval_wait_free(&tunnel->approval);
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

static void start_dialling(struct client_connection *connection)
{
	static const struct step dialling = { .advance = await_server };
	struct tunnel *tunnel = connection->tunnel;
	struct authority to = { .port = (uint16_t)tunnel->report.port };

	snprintf(to.host, sizeof(to.host), "%s", tunnel->report.host);
	tunnel->server = server_open(connection, &to, DIAL_TUNNEL);
	if (!tunnel->server) {
		fail(connection, false, CONNECTION_TOO_MANY);
		return;
	}
	tunnel->report.allowed = true;
	announce_connect(&connection->proxy->reporter, &tunnel->report);
	connection_go(connection, &dialling, 0);
}

static void await_approval(struct client_connection *connection)
{
	struct tunnel *tunnel = connection->tunnel;

	stream_peek(&connection->client);
	if (tunnel->approval.is_approved) {
		tunnel->report.rule = approved_rule.text;
		start_dialling(connection);
	} else if (!tunnel->approval.connection || connection->client.ended) {
		auto_free char *why = xasprintf(APPROVAL_NEEDED "%s; %s", tunnel->report.rule,
		                                tunnel->approval.advice ?: "the client has left");

		fail(connection, false, why);
	}
}

static void seek_approval(struct client_connection *connection, const struct net_rule *ask)
{
	static const struct step asking = { .advance = await_approval };
	struct tunnel *tunnel = connection->tunnel;
	auto_approval_request struct approval_request request = {
		.ground = GROUND_ASK,
		.rule = xstrdup(ask->text),
		.host = xstrdup(tunnel->report.host),
		.port = tunnel->report.port,
		.method = xstrdup("tunnel"),
	};

	tunnel->report.rule = ask->text;
	approval_wait_begin(&tunnel->approval, connection, &request);
	connection_go(connection, &asking, 0);
}

void tunnel_open(struct client_connection *connection, const struct net_rule *rule)
{
	const struct net_rule *ask =
		rule->condition != NET_ALWAYS
			? rule
			: net_rules_request_ask(&connection->proxy->rules, rule->host, rule->port,
	                                        NULL, NULL);

	connection->tunnel = xmalloc(sizeof(*connection->tunnel));
	*connection->tunnel = (struct tunnel){
		.report = { .host = rule->host,
		            .port = rule->port,
		            .rule = rule->text,
		            .reason = "" },
		.started_us = clock_us(),
	};
	if (connection_limit_reached(connection))
		fail(connection, false, connection_limit_reached(connection));
	else if (ask)
		seek_approval(connection, ask);
	else
		start_dialling(connection);
}
