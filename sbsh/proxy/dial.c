#include "proxy/dial.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <netdb.h>
#include <netinet/tcp.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/secret/locked.h"
#include "base/text.h"
#include "proxy/http/http1_text.h"

#define HOSTS_FILE_MAX (16UL * 1024 * 1024)
/* For each address but the last, so that a dead IPv6 route does not use up all the time. */
#define ATTEMPT_MS 2000
#define KEEPALIVE_SECONDS 60

#define fail(dial, ...) (error_format(&(dial)->fault, 0, __VA_ARGS__), DIAL_FAILED)

static const struct authority *first_hop(const struct dial *dial)
{
	return dial->through_proxy ? &dial->proxy->upstream : &dial->to;
}

struct dial *dial_new(struct proxy *proxy, const struct authority *to, enum dial_kind kind,
                      struct stream *stream, const struct waker *waker)
{
	struct dial *dial = xcalloc(1, sizeof(*dial));
	struct addresses *addresses = &dial->addresses;
	bool is_local = streq(host_unaliased(to->host), LOCALHOST);

	dial->proxy = proxy;
	dial->stream = stream;
	dial->waker = waker;
	dial->to = *to;
	dial->kind = kind;
	dial->through_proxy = proxy->upstream.port && !is_local;
	dial->wake_at = dial->deadline = clock_deadline(proxy->limits.connect_ms);
	dial->stage = DIAL_CONNECTING;
	http_init(&dial->reply, HTTP_RESPONSE);
	if (is_local) {
		addresses->len = host_address("127.0.0.1", &addresses->items[0]);
		addresses->items[addresses->len++] = in6addr_loopback;
	} else if (host_address(first_hop(dial)->host, &addresses->items[0])) {
		addresses->len = 1;
	} else {
		dial->stage = DIAL_RESOLVING;
	}
	return dial;
}

bool dial_ends_at_proxy(const struct dial *dial)
{
	return dial->through_proxy && dial->kind == DIAL_HTTP;
}

void dial_free(struct dial *dial)
{
	if (!dial)
		return;
	lookup_drop(dial->lookup);
	http_free(&dial->reply);
	free(dial);
}

static bool heeds_hosts_file(const struct dial *dial, const struct in6_addr *address)
{
	const struct proxy *proxy = dial->proxy;

	if (strv_contains(&proxy->granted_names, dial->to.host))
		return !net_rules_deny_address(&proxy->rules, address, dial->to.port);
	return net_rules_heed_hosts_file(&proxy->rules, &dial->to, address);
}

static bool may_reach(const struct dial *dial, const struct in6_addr *address)
{
	auto_buf struct buf hosts = { 0 };

	if (net_rules_allow_address(&dial->proxy->rules, address, dial->to.port) ||
	    net_rules_approve_address(&dial->proxy->rules, &dial->to, address))
		return true;
	return heeds_hosts_file(dial, address) &&
	       file_read(AT_FDCWD, "/etc/hosts", HOSTS_FILE_MAX, &hosts) == 0 &&
	       hosts_file_has(buf_str(&hosts), dial->to.host, address);
}

static void spell_address(const struct in6_addr *address, char text[INET6_ADDRSTRLEN])
{
	bool is_ipv4 = IN6_IS_ADDR_V4MAPPED(address);

	inet_ntop(is_ipv4 ? AF_INET : AF_INET6, address->s6_addr + (is_ipv4 ? 12 : 0), text,
	          INET6_ADDRSTRLEN);
}

const struct net_rule *dial_address_denial(const struct dial *dial,
                                           char ret_address[INET6_ADDRSTRLEN])
{
	if (dial->through_proxy)
		return NULL;
	spell_address(&dial->addresses.items[dial->tried], ret_address);
	return net_rules_any_denial(&dial->proxy->rules, ret_address, dial->to.port);
}

static enum dial_stage refuse_address(struct dial *dial, const struct in6_addr *address)
{
	char text[INET6_ADDRSTRLEN];

	spell_address(address, text);

	const struct net_rule *denial = net_rules_denial(&dial->proxy->rules, text, dial->to.port);

	if (denial) {
		error_format(&dial->fault, 0, "%s resolves to %s, and the policy denies %s",
		             dial->to.host, text, denial->text);
		return DIAL_REFUSED;
	}
	error_format(&dial->fault, 0,
	             "%s resolves to %s; put that address in the policy's `network`, or the name "
	             "both there and in the host's /etc/hosts",
	             dial->to.host, text);
	return DIAL_REFUSED;
}

static enum dial_stage resolve(struct dial *dial)
{
	struct addresses found;

	if (!dial->lookup)
		dial->lookup =
			lookup_start(&dial->proxy->resolver, first_hop(dial)->host, dial->waker);

	int result = lookup_result(dial->lookup, &found);

	if (result == EAI_INPROGRESS)
		return DIAL_RESOLVING;
	if (result != 0 || found.len == 0)
		return fail(dial, "cannot resolve %s: %s", first_hop(dial)->host,
		            gai_strerror(result));
	/* Only these very addresses are dialled, so a name cannot change between check and use. */
	for (size_t i = 0; i < found.len; i++)
		if (dial->through_proxy || may_reach(dial, &found.items[i]))
			dial->addresses.items[dial->addresses.len++] = found.items[i];
	return dial->addresses.len ? DIAL_CONNECTING : refuse_address(dial, &found.items[0]);
}

static int start_connection(const struct in6_addr *address, uint16_t port)
{
	const struct sockaddr_in6 ipv6 = { .sin6_family = AF_INET6,
		                           .sin6_port = htons(port),
		                           .sin6_addr = *address };
	const struct sockaddr_in ipv4 = { .sin_family = AF_INET,
		                          .sin_port = htons(port),
		                          .sin_addr.s_addr = address->s6_addr32[3] };
	bool is_ipv4 = IN6_IS_ADDR_V4MAPPED(address);
	auto_close int fd =
		socket(is_ipv4 ? AF_INET : AF_INET6, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

	if (fd < 0)
		return -errno;
	(void)setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &(int){ 1 }, sizeof(int));
	(void)setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &(int){ KEEPALIVE_SECONDS }, sizeof(int));

	int result = is_ipv4 ? connect(fd, (const struct sockaddr *)&ipv4, sizeof(ipv4))
	                     : connect(fd, (const struct sockaddr *)&ipv6, sizeof(ipv6));

	return result < 0 && errno != EINPROGRESS ? -errno : take_fd(&fd);
}

/* 0 once it is connected, EINPROGRESS, or why this address failed. */
static int attempt(struct dial *dial)
{
	int fault = 0;

	if (!dial->stream->event) {
		int fd = start_connection(&dial->addresses.items[dial->tried],
		                          first_hop(dial)->port);

		if (fd < 0)
			return -fd;
		stream_open(dial->stream, fd, dial->waker);
		dial->wake_at = clock_deadline(ATTEMPT_MS);
		if (dial->tried + 1 == dial->addresses.len || dial->wake_at > dial->deadline)
			dial->wake_at = dial->deadline;
	}
	if (!dial->stream->writable)
		return clock_us() >= dial->wake_at ? ETIMEDOUT : EINPROGRESS;
	if (getsockopt(dial->stream->fd, SOL_SOCKET, SO_ERROR, &fault,
	               &(socklen_t){ sizeof(fault) }))
		return errno;
	return fault;
}

static bool uses_tls(const struct dial *dial)
{
	return dial->kind == DIAL_TLS || dial->kind == DIAL_TLS_HTTP1;
}

static enum dial_stage start_tls(struct dial *dial)
{
	struct proxy *proxy = dial->proxy;

	if (!uses_tls(dial))
		return DIAL_DONE;

	SSL *session = tls_new_outward(&proxy->tls, dial->to.host);

	tls_offer(session, dial->kind == DIAL_TLS);
	if (vault_serves(&proxy->vault, &dial->to))
		SSL_set_options(session, SSL_OP_CLEANSE_PLAINTEXT);
	stream_start_tls(dial->stream, session, proxy_is_roomy(proxy));
	return DIAL_SHAKING_HANDS;
}

static enum dial_stage send_connect(struct dial *dial)
{
	auto_wipe struct buf head = { 0 };

	http1_add_connect(&head, &dial->to, dial->proxy->upstream_login);
	stream_write(dial->stream, head.data, head.len);
	return DIAL_ASKING_PROXY;
}

static enum dial_stage connect_next(struct dial *dial)
{
	for (; dial->tried < dial->addresses.len; dial->tried++) {
		int fault = attempt(dial);

		if (fault == EINPROGRESS)
			return DIAL_CONNECTING;
		if (fault == 0)
			break;
		stream_close(dial->stream);
		if (dial->tried == 0)
			error_format(&dial->fault, fault, "cannot connect to %s%s:%u",
			             dial->through_proxy ? "upstream_proxy " : "",
			             first_hop(dial)->host, first_hop(dial)->port);
	}
	if (dial->tried == dial->addresses.len)
		return DIAL_FAILED;
	dial->wake_at = dial->deadline;
	if (dial->through_proxy)
		return dial_ends_at_proxy(dial) ? DIAL_DONE : send_connect(dial);
	dial->confidential = address_is_loopback(&dial->addresses.items[dial->tried]);
	return start_tls(dial);
}

static enum dial_stage read_reply(struct dial *dial)
{
	struct http_message *reply = &dial->reply;

	for (struct bytes in; reply->phase == HTTP_IN_HEAD && (in = stream_peek(dial->stream)).len;)
		stream_consume(dial->stream, http_feed(reply, in.data, in.len));
	if (reply->phase == HTTP_IN_HEAD && !dial->stream->ended)
		return DIAL_ASKING_PROXY;
	if (reply->phase != HTTP_AT_BODY)
		return fail(dial, "upstream_proxy gave no valid answer to CONNECT");
	if (reply->status / 100 != 2)
		return fail(dial, "upstream_proxy answered CONNECT %s:%u with status %u",
		            dial->to.host, dial->to.port, reply->status);
	/* Bytes received before the handshake would pass for the verified host's. */
	if (uses_tls(dial) && stream_peek(dial->stream).len > 0)
		return fail(dial, "upstream_proxy sent bytes ahead of the TLS handshake");
	return start_tls(dial);
}

static enum dial_stage shake_hands(struct dial *dial)
{
	int result = stream_handshake(dial->stream);

	if (result == 0)
		return DIAL_SHAKING_HANDS;
	dial->confidential = result > 0;
	if (result > 0)
		return DIAL_DONE;
	if (SSL_get_verify_result(dial->stream->tls) == X509_V_OK)
		return fail(dial, "TLS with %s failed: %s", dial->to.host,
		            tls_fault(dial->stream->tls));
	return fail(dial, "cannot verify the certificate of %s: %s; further roots go in `ca_file`",
	            dial->to.host, tls_fault(dial->stream->tls));
}

enum dial_stage dial_advance(struct dial *dial)
{
	static enum dial_stage (*const stages[])(struct dial *) = {
		[DIAL_RESOLVING] = resolve,
		[DIAL_CONNECTING] = connect_next,
		[DIAL_ASKING_PROXY] = read_reply,
		[DIAL_SHAKING_HANDS] = shake_hands,
	};

	for (enum dial_stage was = DIAL_DONE; dial->stage < DIAL_DONE && dial->stage != was;) {
		was = dial->stage;
		dial->stage = stages[was](dial);
	}
	if (dial->stage < DIAL_DONE && clock_us() >= dial->deadline)
		dial->stage = fail(dial, "cannot reach %s:%u within %u s", dial->to.host,
		                   dial->to.port, dial->proxy->limits.connect_ms / 1000);
	if (dial->stage > DIAL_DONE)
		stream_close(dial->stream);
	return dial->stage;
}
