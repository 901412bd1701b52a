#include "proxy/link.h"

#include <openssl/err.h>

#include "base/clock.h"
#include "proxy/exchange.h"
#include "proxy/tunnel.h"
#include "verdict/netmap.h"

#define ROOMY_QUEUE_BYTES (128UL * 1024)
#define TURNS_MAX 16
#define LINGER_MS 30000
#define SURPLUS_MS 5000

void link_go(struct link *link, const struct step *step, uint32_t limit_ms)
{
	link->step = step;
	link->deadline = limit_ms ? clock_deadline(limit_ms) : NO_DEADLINE;
}

void link_drop_server(struct link *link)
{
	stream_close(&link->server);
	dial_free(link->dial);
	link->dial = NULL;
}

void link_dial(struct link *link, const struct authority *to, enum dial_kind kind)
{
	link_drop_server(link);
	link->dial = dial_new(link->proxy, to, kind, &link->server, &link->waker);
}

bool link_has_room(const struct link *link, const struct stream *stream)
{
	return stream_queued(stream) < (proxy_is_roomy(link->proxy) ? ROOMY_QUEUE_BYTES : 1);
}

const char *link_limit_reached(const struct link *link)
{
	if (link->surplus)
		return "the command has reached its limit of open connections; close some";
	if (!report_has_room(&link->proxy->reporter))
		return "the command has used up its share of the log; go on in a new command";
	return NULL;
}

void link_abort(struct link *link)
{
	stream_flush(&link->client);
	stream_reset(&link->client);
	link->step = NULL;
}

/* Closing with bytes unread would reset the connection, and the client could lose the answer. */
static void linger(struct link *link)
{
	stream_consume(&link->client, stream_peek(&link->client).len);
	if (link->client.ended && link->client.unwritable)
		link->step = NULL;
	else if (link->client.unwritable && link->deadline > clock_deadline(LINGER_MS))
		link->deadline = clock_deadline(link->surplus ? SURPLUS_MS : LINGER_MS);
}

void link_wind_down(struct link *link)
{
	static const struct step lingering = { .advance = linger };

	link_drop_server(link);
	stream_finish(&link->client);
	link_go(link, &lingering, link->proxy->limits.silence_ms);
}

static void fail_handshake(struct link *link)
{
	const char *host = SSL_get_servername(link->client.tls, TLSEXT_NAMETYPE_host_name);
	struct reporter *reporter = &link->proxy->reporter;
	bool hung_up = ERR_peek_error() == 0 || ERR_SYSTEM_ERROR(ERR_peek_error());
	auto_free char *why =
		xasprintf("TLS with the client failed: %s", tls_fault(link->client.tls));

	link->step = NULL;
	if (hung_up)
		return;
	host = host ?: net_map_host(&link->proxy->rules, link->arrival.address);
	report_notice(reporter,
	              "%s:%u: %s; a client that needs HTTP/2, or does not trust $SSL_CERT_FILE, "
	              "needs a tunnel in the policy's `network`",
	              host, link->arrival.port, why);
	report_connect(reporter, (struct connect_report){ .host = host,
	                                                  .port = link->arrival.port,
	                                                  .rule = "",
	                                                  .reason = why });
}

static void shake_hands(struct link *link)
{
	int result = stream_handshake(&link->client);

	if (result < 0)
		fail_handshake(link);
	if (result <= 0)
		return;
	link->arrival.tls = true;
	link->arrival.server_name = SSL_get_servername(link->client.tls, TLSEXT_NAMETYPE_host_name);
	link->step = &exchange_awaiting;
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
		link->step = &exchange_awaiting;
	} else if (link->client.ended) {
		link->step = NULL;
	}
}

static void link_free(struct link *link, const char *why)
{
	exchange_close(link, why);
	tunnel_close(link, why);
	link_drop_server(link);
	stream_close(&link->client);
	event_free(link->timer);
	LIST_REMOVE(link, list);
	link->proxy->link_count--;
	free(link);
}

/* Whether anything has happened, so that another turn might do more. */
static bool take_turn(struct link *link)
{
	const struct step *step = link->step;
	uint64_t changes = link->client.changes + link->server.changes;

	step->advance(link);
	stream_flush(&link->server);
	stream_flush(&link->client);
	if (changes == link->client.changes + link->server.changes)
		return link->step != step;
	if (link->step && link->step->patient)
		link->deadline = clock_deadline(link->proxy->limits.silence_ms);
	return true;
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

	for (unsigned turns = 0; link->step && busy && turns < TURNS_MAX; turns++)
		busy = take_turn(link);
	if (!link->step) {
		link_free(link, "the connection was closed");
		return;
	}
	if (!proxy_is_roomy(link->proxy)) {
		stream_trim(&link->client);
		stream_trim(&link->server);
	}
	/* A busy link comes back after the others have had their turn. */
	set_timer(link, busy                                          ? 0
	                : link->dial && link->dial->stage < DIAL_DONE ? link->dial->wake_at
	                                                              : link->deadline);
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
	return !link->client.ended || stream_queued(&link->server) > 0;
}

void link_end(struct link *link)
{
	link_free(link, "the command ended");
}
