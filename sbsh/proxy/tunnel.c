#include "proxy/tunnel.h"

#include <stdio.h>

#include "base/clock.h"
#include "proxy/server.h"

struct tunnel {
	struct connect_report report;
	struct server *server;
	uint64_t started_us;
};

void tunnel_close(struct link *link, const char *why)
{
	auto_free struct tunnel *tunnel = take_ptr(&link->tunnel);

	if (!tunnel)
		return;
	if (tunnel->server)
		server_leave(tunnel->server);
	tunnel->report.reason = why;
	tunnel->report.duration_us = clock_us() - tunnel->started_us;
	report_connect(&link->proxy->reporter, tunnel->report);
}

static void fail(struct link *link, bool allowed, const char *why)
{
	struct connect_report *report = &link->tunnel->report;

	report->allowed = allowed;
	report_notice(&link->proxy->reporter, "%s: tunnel %s:%u: %s",
	              allowed ? "failed" : "refused", report->host, report->port, why);
	tunnel_close(link, why);
	link_abort(link);
}

static uint64_t pump(const struct link *link, struct stream *from, struct stream *to)
{
	uint64_t moved = 0;

	for (struct bytes in; link_has_room(link, to) && !to->unwritable; moved += in.len) {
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

static void relay(struct link *link)
{
	struct stream *client = &link->client;
	struct stream *server = &link->tunnel->server->stream;

	link->tunnel->report.sent += pump(link, client, server);
	link->tunnel->report.received += pump(link, server, client);
	if ((client->broken && !stream_queued(server)) ||
	    (server->broken && !stream_queued(client)) ||
	    (client->unwritable && !client->finishing)) {
		tunnel_close(link, "the connection was reset");
		stream_reset(server);
		link_abort(link);
	} else if (client->unwritable && server->unwritable) {
		tunnel_close(link, "");
		link_wind_down(link);
	}
}

static void await_server(struct link *link)
{
	static const struct step relaying = { .advance = relay };
	const struct dial *dial = link->tunnel->server->dial;
	char address[INET6_ADDRSTRLEN];
	const struct net_rule *denial =
		dial->stage == DIAL_DONE ? dial_address_denial(dial, address) : NULL;
	auto_free char *why = denial ? xasprintf("the policy denies %s", denial->text) : NULL;

	if (why)
		fail(link, false, why);
	else if (dial->stage == DIAL_DONE)
		link_go(link, &relaying, 0);
	else if (dial->stage > DIAL_DONE)
		fail(link, dial->stage != DIAL_REFUSED, dial->fault.text);
}

void tunnel_open(struct link *link, const struct net_rule *rule)
{
	static const struct step dialling = { .advance = await_server };
	struct authority to = { .port = rule->port };

	link->tunnel = xmalloc(sizeof(*link->tunnel));
	*link->tunnel = (struct tunnel){
		.report = { .host = rule->host,
		            .port = to.port,
		            .rule = rule->text,
		            .reason = "",
		            .allowed = true },
		.started_us = clock_us(),
	};
	if (link_limit_reached(link)) {
		fail(link, false, link_limit_reached(link));
		return;
	}
	snprintf(to.host, sizeof(to.host), "%s", rule->host);
	link->tunnel->server = server_open(link, &to, DIAL_TUNNEL);
	if (!link->tunnel->server) {
		fail(link, false, LINK_TOO_MANY);
		return;
	}
	announce_connect(&link->proxy->reporter, &link->tunnel->report);
	link_go(link, &dialling, 0);
}
