#include "proxy/client_connection.h"

#include <openssl/err.h>
#include <sys/param.h>

#include "base/clock.h"
#include "proxy/http/http1.h"
#include "proxy/http/http2.h"
#include "proxy/http/http2_side.h"
#include "proxy/server.h"
#include "proxy/tunnel.h"
#include "verdict/network/netmap.h"

#define TURNS_MAX 16
#define LINGER_MS 30000
#define SURPLUS_MS 5000

void link_go(struct link *link, const struct step *step, uint32_t limit_ms)
{
	link->step = step;
	link->deadline = limit_ms ? clock_deadline(limit_ms) : NO_DEADLINE;
}

bool link_has_room(const struct link *link, const struct stream *stream)
{
	if (proxy_is_roomy(link->proxy))
		return stream_queued(stream) < PROXY_ROOMY_QUEUE_BYTES;
	return stream_queued(stream) == 0 && (stream->writable || stream->unwritable);
}

const char *link_limit_reached(const struct link *link)
{
	if (link->surplus)
		return LINK_TOO_MANY;
	if (!report_has_room(&link->proxy->reporter))
		return "the command has used up its share of the log; go on in a new command";
	return NULL;
}

static void reset(struct link *link)
{
	stream_reset(&link->client);
	link->step = NULL;
}

/* A client that is still writing would never get to read what is queued. */
static void reset_when_sent(struct link *link)
{
	stream_consume(&link->client, stream_peek(&link->client).len);
	if (stream_queued(&link->client) == 0)
		reset(link);
}

void link_abort(struct link *link)
{
	static const struct step aborting = { .advance = reset_when_sent, .expire = reset };

	link_go(link, &aborting, link->proxy->limits.silence_ms);
}

/* Closing with bytes unread would reset the connection, and the client could lose the answer. */
static void linger(struct link *link)
{
	servers_close(link);
	stream_consume(&link->client, stream_peek(&link->client).len);
	if (link->client.ended && link->client.unwritable)
		link->step = NULL;
	else if (link->client.unwritable && link->deadline > clock_deadline(LINGER_MS))
		link->deadline = clock_deadline(link->surplus ? SURPLUS_MS : LINGER_MS);
}

void link_wind_down(struct link *link)
{
	static const struct step lingering = { .advance = linger };

	stream_finish(&link->client);
	link_go(link, &lingering, link->proxy->limits.silence_ms);
}

void link_report_fault(struct link *link, const char *protocol, const char *fault,
                       const char *advice)
{
	const char *host = link->arrival.server_name
	                           ?: net_map_host(&link->proxy->rules, link->arrival.address);
	struct reporter *reporter = &link->proxy->reporter;
	auto_free char *why = xasprintf("%s with the client failed: %s", protocol, fault);

	report_notice(reporter, "%s:%u: %s%s", host, link->arrival.port, why, advice);
	report_connect(reporter, (struct connect_report){ .host = host,
	                                                  .port = link->arrival.port,
	                                                  .rule = "",
	                                                  .reason = why });
}

static void fail_handshake(struct link *link)
{
	bool hung_up = ERR_peek_error() == 0 || ERR_SYSTEM_ERROR(ERR_peek_error());
	const char *fault = tls_fault(link->client.tls);

	link->step = NULL;
	if (!hung_up)
		link_report_fault(
			link, "TLS", fault,
			"; a client that does not trust $SSL_CERT_FILE, or does not speak "
			"HTTP, needs a tunnel in the policy's `network`");
}

/* With or without TLS, a client of HTTP/2 begins with a line that is no request of HTTP/1. */
static void choose_protocol(struct link *link)
{
	static const char preface[] = "PRI * HTTP/2";
	struct bytes in = stream_peek_least(&link->client, strlen(preface));

	if (memcmp(in.data, preface, MIN(in.len, strlen(preface))) != 0)
		link->step = &http1_awaiting;
	else if (in.len >= strlen(preface))
		http2_serve(link);
	else if (link->client.ended)
		link_wind_down(link);
}

static const struct step choosing = { .advance = choose_protocol, .expire = link_wind_down };

static void shake_hands(struct link *link)
{
	int result = stream_handshake(&link->client);

	link->arrival.server_name = SSL_get_servername(link->client.tls, TLSEXT_NAMETYPE_host_name);
	if (result < 0)
		fail_handshake(link);
	if (result <= 0)
		return;
	link->arrival.tls = true;
	link->step = &choosing;
}

static void greet(struct link *link)
{
	static const struct step shaking_hands = { .advance = shake_hands };
	struct proxy *proxy = link->proxy;
	int first = stream_first_byte(&link->client);

	if (first == SSL3_RT_HANDSHAKE) {
		const char *host = net_map_host(&proxy->rules, link->arrival.address);

		stream_start_tls(&link->client, tls_new_inward(&proxy->tls, host),
		                 proxy_is_roomy(proxy));
		link->step = &shaking_hands;
	} else if (first >= 0) {
		link->step = &choosing;
	} else if (link->client.ended) {
		link->step = NULL;
	}
}

static void link_free(struct link *link, const char *why)
{
	while (!TAILQ_EMPTY(&link->exchanges))
		exchange_close(TAILQ_FIRST(&link->exchanges), ENDED_CUT, why);
	tunnel_close(link, why);
	servers_close(link);
	http2_free(link->http2);
	free(link->http1_host);
	stream_close(&link->client);
	event_free(link->timer);
	LIST_REMOVE(link, list);
	link->proxy->link_count--;
	free(link);
}

static uint64_t count_changes(const struct link *link)
{
	uint64_t changes = link->changes + link->client.changes;
	const struct server *server;

	LIST_FOREACH(server, &link->servers, list)
		changes += server->stream.changes;
	return changes;
}

/* Whether anything has happened, so that another turn might do more. */
static bool take_turn(struct link *link)
{
	const struct step *step = link->step;
	uint64_t changes = count_changes(link);

	servers_receive(link);
	step->advance(link);
	servers_send(link);
	stream_flush(&link->client);
	if (!proxy_is_roomy(link->proxy))
		stream_check_room(&link->client);
	return link->step != step || count_changes(link) != changes;
}

static uint64_t next_deadline(const struct link *link)
{
	uint64_t first = link->deadline;
	const struct exchange *exchange;
	const struct server *server;

	TAILQ_FOREACH(exchange, &link->exchanges, list)
	if (exchange->deadline < first)
		first = exchange->deadline;
	LIST_FOREACH(server, &link->servers, list)
		if (server_is_pending(server) && server->dial->wake_at < first)
			first = server->dial->wake_at;
	return first;
}

static void trim(struct link *link)
{
	struct server *server;

	stream_trim(&link->client);
	LIST_FOREACH(server, &link->servers, list)
		stream_trim(&server->stream);
}

static void set_timer(struct link *link, uint64_t when)
{
	int ms = clock_ms_until(when);

	if (ms < 0)
		event_del(link->timer);
	else if (event_add(link->timer, &(struct timeval){ ms / 1000, ms % 1000 * 1000L }) < 0)
		out_of_memory();
}

static void wake(void *pointer)
{
	struct link *link = pointer;
	bool busy = true;

	link->woken_us = clock_us();
	for (unsigned turns = 0; link->step && busy && turns < TURNS_MAX; turns++)
		busy = take_turn(link);
	if (!link->step) {
		link_free(link, "the connection was closed");
		return;
	}
	if (!proxy_is_roomy(link->proxy))
		trim(link);
	/* A busy link comes back after the others have had their turn. */
	set_timer(link, busy ? 0 : next_deadline(link));
}

static void on_timer(evutil_socket_t fd, short what, void *pointer)
{
	struct link *link = pointer;

	(void)fd, (void)what;
	if (clock_us() >= link->deadline) {
		if (link->step->expire)
			link->step->expire(link);
		else
			link->step = NULL;
	}
	wake(link);
}

void link_accept(struct proxy *proxy, int fd, uint32_t address, uint16_t port)
{
	static const struct step greeting = { .advance = greet };
	const char *host = net_map_host(&proxy->rules, address);
	const struct net_rule *rule = net_rule_for_connection(&proxy->rules, host, port);
	struct link *link = xcalloc(1, sizeof(*link));

	link->proxy = proxy;
	TAILQ_INIT(&link->exchanges);
	link->waker = (struct waker){ proxy->base, wake, link };
	link->timer = evtimer_new(proxy->base, on_timer, link);
	if (!link->timer)
		out_of_memory();
	link->arrival = (struct arrival){ .address = address, .port = port };
	link->surplus = ++proxy->link_count > proxy->limits.connections;
	LIST_INSERT_HEAD(&proxy->links, link, list);
	stream_open(&link->client, fd, &link->waker);
	link_go(link, &greeting, link->surplus ? SURPLUS_MS : proxy->limits.request_ms);
	if (rule && rule->tunnel)
		tunnel_open(link, rule);
	wake(link);
}

bool link_is_sending(const struct link *link)
{
	const struct exchange *exchange;
	const struct server *server;

	TAILQ_FOREACH(exchange, &link->exchanges, list)
	if (exchange->phase == EXCHANGE_CONNECTING ||
	    (exchange->phase == EXCHANGE_RELAYING && exchange->abandoned))
		return true;
	LIST_FOREACH(server, &link->servers, list)
		if (stream_queued(&server->stream) > 0)
			return true;
	return !link->client.ended;
}

uint64_t link_bytes_sent(const struct link *link)
{
	const struct server *server;
	uint64_t sent = 0;

	LIST_FOREACH(server, &link->servers, list)
		sent += server->stream.sent;
	return sent;
}

void link_end(struct link *link)
{
	struct server *server;

	LIST_FOREACH(server, &link->servers, list) {
		if (!server_is_ready(server) || stream_queued(&server->stream) == 0)
			continue;
		report_notice(&link->proxy->reporter,
		              "failed: %s:%u did not get all that the command sent before it ended",
		              server->dial->to.host, server->dial->to.port);
		stream_reset(&server->stream); /* So that a part does not pass for the whole. */
	}
	link_free(link, "the command ended");
}
