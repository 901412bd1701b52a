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

void connection_go(struct client_connection *connection, const struct step *step, uint32_t limit_ms)
{
	connection->step = step;
	connection->deadline = limit_ms ? clock_deadline(limit_ms) : NO_DEADLINE;
}

bool connection_has_room(const struct client_connection *connection, const struct stream *stream)
{
	if (proxy_is_roomy(connection->proxy))
		return stream_queued(stream) < PROXY_ROOMY_QUEUE_BYTES;
	return stream_queued(stream) == 0 && (stream->writable || stream->unwritable);
}

const char *connection_limit_reached(const struct client_connection *connection)
{
	if (connection->surplus)
		return CONNECTION_TOO_MANY;
	if (!report_has_room(&connection->proxy->reporter))
		return "the command has used up its share of the log; go on in a new command";
	return NULL;
}

static void reset(struct client_connection *connection)
{
	stream_reset(&connection->client);
	connection->step = NULL;
}

/* A client that is still writing would never get to read what is queued. */
static void reset_when_sent(struct client_connection *connection)
{
	stream_consume(&connection->client, stream_peek(&connection->client).len);
	if (stream_queued(&connection->client) == 0)
		reset(connection);
}

void connection_abort(struct client_connection *connection)
{
	static const struct step aborting = { .advance = reset_when_sent, .expire = reset };

	connection_go(connection, &aborting, connection->proxy->limits.silence_ms);
}

/* Closing with bytes unread would reset the connection, and the client could lose the answer. */
static void linger(struct client_connection *connection)
{
	servers_close(connection);
	stream_consume(&connection->client, stream_peek(&connection->client).len);
	if (connection->client.ended && connection->client.unwritable)
		connection->step = NULL;
	else if (connection->client.unwritable && connection->deadline > clock_deadline(LINGER_MS))
		connection->deadline = clock_deadline(connection->surplus ? SURPLUS_MS : LINGER_MS);
}

void connection_wind_down(struct client_connection *connection)
{
	static const struct step lingering = { .advance = linger };

	stream_finish(&connection->client);
	connection_go(connection, &lingering, connection->proxy->limits.silence_ms);
}

void connection_report_fault(struct client_connection *connection, const char *protocol,
                             const char *fault, const char *advice)
{
	const char *host =
		connection->arrival.server_name
			?: net_map_host(&connection->proxy->rules, connection->arrival.address);
	struct reporter *reporter = &connection->proxy->reporter;
	auto_free char *why = xasprintf("%s with the client failed: %s", protocol, fault);

	report_notice(reporter, "%s:%u: %s%s", host, connection->arrival.port, why, advice);
	report_connect(reporter, (struct connect_report){ .host = host,
	                                                  .port = connection->arrival.port,
	                                                  .rule = "",
	                                                  .reason = why });
}

static void fail_handshake(struct client_connection *connection)
{
	bool hung_up = ERR_peek_error() == 0 || ERR_SYSTEM_ERROR(ERR_peek_error());
	const char *fault = tls_fault(connection->client.tls);

	connection->step = NULL;
	if (!hung_up)
		connection_report_fault(
			connection, "TLS", fault,
			"; a client that does not trust $SSL_CERT_FILE, or does not speak "
			"HTTP, needs a tunnel in the policy's `network`");
}

/* With or without TLS, a client of HTTP/2 begins with a line that is no request of HTTP/1. */
static void choose_protocol(struct client_connection *connection)
{
	static const char preface[] = "PRI * HTTP/2";
	struct bytes in = stream_peek_least(&connection->client, strlen(preface));

	if (memcmp(in.data, preface, MIN(in.len, strlen(preface))) != 0)
		connection->step = &http1_awaiting;
	else if (in.len >= strlen(preface))
		http2_serve(connection);
	else if (connection->client.ended)
		connection_wind_down(connection);
}

static const struct step choosing = { .advance = choose_protocol, .expire = connection_wind_down };

static void shake_hands(struct client_connection *connection)
{
	int result = stream_handshake(&connection->client);

	connection->arrival.server_name =
		SSL_get_servername(connection->client.tls, TLSEXT_NAMETYPE_host_name);
	if (result < 0)
		fail_handshake(connection);
	if (result <= 0)
		return;
	connection->arrival.tls = true;
	connection->step = &choosing;
}

static void greet(struct client_connection *connection)
{
	static const struct step shaking_hands = { .advance = shake_hands };
	struct proxy *proxy = connection->proxy;
	int first = stream_first_byte(&connection->client);

	if (first == SSL3_RT_HANDSHAKE) {
		const char *host = net_map_host(&proxy->rules, connection->arrival.address);

		stream_start_tls(&connection->client, tls_new_inward(&proxy->tls, host),
		                 proxy_is_roomy(proxy));
		connection->step = &shaking_hands;
	} else if (first >= 0) {
		connection->step = &choosing;
	} else if (connection->client.ended) {
		connection->step = NULL;
	}
}

static void connection_free(struct client_connection *connection, const char *why)
{
	while (!TAILQ_EMPTY(&connection->exchanges))
		exchange_close(TAILQ_FIRST(&connection->exchanges), ENDED_CUT, why);
	tunnel_close(connection, why);
	servers_close(connection);
	http2_free(connection->http2);
	free(connection->http1_host);
	stream_close(&connection->client);
	event_free(connection->timer);
	LIST_REMOVE(connection, list);
	connection->proxy->connection_count--;
	free(connection);
}

static uint64_t count_changes(const struct client_connection *connection)
{
	uint64_t changes = connection->changes + connection->client.changes;
	const struct server *server;

	LIST_FOREACH(server, &connection->servers, list)
		changes += server->stream.changes;
	return changes;
}

/* Whether anything has happened, so that another turn might do more. */
static bool take_turn(struct client_connection *connection)
{
	const struct step *step = connection->step;
	uint64_t changes = count_changes(connection);

	servers_receive(connection);
	step->advance(connection);
	servers_send(connection);
	stream_flush(&connection->client);
	if (!proxy_is_roomy(connection->proxy))
		stream_check_room(&connection->client);
	return connection->step != step || count_changes(connection) != changes;
}

static uint64_t next_deadline(const struct client_connection *connection)
{
	uint64_t first = connection->deadline;
	const struct exchange *exchange;
	const struct server *server;

	TAILQ_FOREACH(exchange, &connection->exchanges, list)
	if (exchange->deadline < first)
		first = exchange->deadline;
	LIST_FOREACH(server, &connection->servers, list)
		if (server_is_pending(server) && server->dial->wake_at < first)
			first = server->dial->wake_at;
	return first;
}

static void trim(struct client_connection *connection)
{
	struct server *server;

	stream_trim(&connection->client);
	LIST_FOREACH(server, &connection->servers, list)
		stream_trim(&server->stream);
}

static void set_timer(struct client_connection *connection, uint64_t when)
{
	int ms = clock_ms_until(when);

	if (ms < 0)
		event_del(connection->timer);
	else if (event_add(connection->timer, &(struct timeval){ ms / 1000, ms % 1000 * 1000L }) <
	         0)
		out_of_memory();
}

static void wake(void *pointer)
{
	struct client_connection *connection = pointer;
	bool busy = true;

	connection->woken_us = clock_us();
	for (unsigned turns = 0; connection->step && busy && turns < TURNS_MAX; turns++)
		busy = take_turn(connection);
	if (!connection->step) {
		connection_free(connection, "the connection was closed");
		return;
	}
	if (!proxy_is_roomy(connection->proxy))
		trim(connection);
	/* A busy connection comes back after the others have had their turn. */
	set_timer(connection, busy ? 0 : next_deadline(connection));
}

static void on_timer(evutil_socket_t fd, short what, void *pointer)
{
	struct client_connection *connection = pointer;

	(void)fd, (void)what;
	if (clock_us() >= connection->deadline) {
		if (connection->step->expire)
			connection->step->expire(connection);
		else
			connection->step = NULL;
	}
	wake(connection);
}

void connection_accept(struct proxy *proxy, int fd, uint32_t address, uint16_t port)
{
	static const struct step greeting = { .advance = greet };
	const char *host = net_map_host(&proxy->rules, address);
	const struct net_rule *rule = net_rule_for_connection(&proxy->rules, host, port);
	struct client_connection *connection = xcalloc(1, sizeof(*connection));

	connection->proxy = proxy;
	TAILQ_INIT(&connection->exchanges);
	connection->waker = (struct waker){ proxy->base, wake, connection };
	connection->timer = evtimer_new(proxy->base, on_timer, connection);
	if (!connection->timer)
		out_of_memory();
	connection->arrival = (struct arrival){ .address = address, .port = port };
	connection->surplus = ++proxy->connection_count > proxy->limits.connections;
	LIST_INSERT_HEAD(&proxy->connections, connection, list);
	stream_open(&connection->client, fd, &connection->waker);
	connection_go(connection, &greeting,
	              connection->surplus ? SURPLUS_MS : proxy->limits.request_ms);
	if (rule && rule->tunnel)
		tunnel_open(connection, rule);
	wake(connection);
}

bool connection_is_sending(const struct client_connection *connection)
{
	const struct exchange *exchange;
	const struct server *server;

	TAILQ_FOREACH(exchange, &connection->exchanges, list)
	if (exchange->phase == EXCHANGE_CONNECTING ||
	    (exchange->phase == EXCHANGE_RELAYING && exchange->abandoned))
		return true;
	LIST_FOREACH(server, &connection->servers, list)
		if (stream_queued(&server->stream) > 0)
			return true;
	return !connection->client.ended;
}

uint64_t connection_bytes_sent(const struct client_connection *connection)
{
	const struct server *server;
	uint64_t sent = 0;

	LIST_FOREACH(server, &connection->servers, list)
		sent += server->stream.sent;
	return sent;
}

void connection_end(struct client_connection *connection)
{
	struct server *server;

	LIST_FOREACH(server, &connection->servers, list) {
		if (!server_is_ready(server) || stream_queued(&server->stream) == 0)
			continue;
		report_notice(&connection->proxy->reporter,
		              "failed: %s:%u did not get all that the command sent before it ended",
		              server->dial->to.host, server->dial->to.port);
		stream_reset(&server->stream); /* So that a part does not pass for the whole. */
	}
	connection_free(connection, "the command ended");
}
