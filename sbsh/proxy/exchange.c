#include "proxy/exchange.h"

#include "base/clock.h"
#include "base/text.h"

#define NOTICE_URL_MAX 200

static struct exchange *exchange_new(void)
{
	struct exchange *exchange = xcalloc(1, sizeof(*exchange));

	http_init(&exchange->request, HTTP_REQUEST);
	http_init(&exchange->response, HTTP_RESPONSE);
	exchange->started_us = clock_us();
	return exchange;
}

static void exchange_free(struct reporter *reporter, struct exchange *exchange)
{
	http_free(&exchange->request);
	http_free(&exchange->response);
	capture_free(reporter, &exchange->sent);
	capture_free(reporter, &exchange->received);
	mask_stream_free(&exchange->masking);
	websocket_free(&exchange->outward);
	websocket_free(&exchange->inward);
	strv_free(&exchange->secrets);
	free(exchange);
}

/* why is NULL for as long as the exchange is under way. */
static void record(struct link *link, struct exchange *exchange, const char *why)
{
	auto_free char *url = route_url(&exchange->route, link->arrival.tls);
	struct reporter *reporter = &link->proxy->reporter;
	auto_buf struct buf secrets = { 0 };

	for (size_t i = 0; i < exchange->secrets.len; i++)
		buf_printf(&secrets, "%s%s", i ? ", " : "", exchange->secrets.items[i]);

	struct http_report report = {
		.stage.ticket = exchange->ticket,
		.method = http_method(&exchange->request),
		.url = url,
		.rule = exchange->allowed ? exchange->route.rule->text : "",
		.reason = why ?: "",
		.secrets = buf_str(&secrets),
		.allowed = exchange->allowed,
		.status = exchange->status,
		.duration_us = clock_us() - exchange->started_us,
	};

	if (why)
		report_http(reporter, report, &exchange->sent, &exchange->received);
	else
		announce_http(reporter, report, &exchange->ticket);
}

void exchange_announce(struct link *link)
{
	record(link, link->exchange, NULL);
}

void exchange_close(struct link *link, const char *why)
{
	struct exchange *exchange = take_ptr(&link->exchange);

	if (!exchange)
		return;
	/* Without a route, not even a head has come. */
	if (exchange->route.target)
		record(link, exchange, why);
	exchange_free(&link->proxy->reporter, exchange);
}

static void respond(struct link *link, unsigned status, const char *line)
{
	auto_buf struct buf body = { 0 };
	auto_buf struct buf out = { 0 };

	buf_add_str(&body, "sbsh: ");
	text_add_visible(&body, line, strlen(line));
	buf_add_char(&body, '\n');
	buf_printf(&out,
	           "HTTP/1.1 %u Stopped by sbsh\r\nContent-Type: text/plain; charset=utf-8\r\n"
	           "Content-Length: %zu\r\nConnection: close\r\n\r\n",
	           status, body.len);
	if (!streq(http_method(&link->exchange->request), "HEAD"))
		buf_add(&out, body.data, body.len);
	stream_write(&link->client, out.data, out.len);
}

void exchange_fail(struct link *link, unsigned status, const char *why)
{
	struct exchange *exchange = link->exchange;
	auto_free char *url = route_url(&exchange->route, link->arrival.tls);
	const char *method = http_method(&exchange->request);
	bool begun = exchange->status != 0;

	/* Before it is shortened, which could leave the start of a secret. */
	mask_apply(&link->proxy->vault.from_log, url, strlen(url));
	url[strcspn(url, "?")] = '\0';

	auto_free char *line =
		xasprintf("%s: %s%s%.*s: %s", exchange->allowed ? "failed" : "refused", method,
	                  method[0] ? " " : "", NOTICE_URL_MAX, url, why);

	report_notice(&link->proxy->reporter, "%s", line);
	if (!begun) {
		respond(link, status, line);
		exchange->status = status;
	}
	exchange_close(link, why);
	if (begun)
		link_abort(link);
	else
		link_wind_down(link);
}

static void await_server(struct link *link)
{
	enum dial_stage stage = dial_advance(link->dial);

	link->exchange->allowed = stage != DIAL_REFUSED;
	if (stage == DIAL_DONE)
		relay_start(link);
	else if (stage > DIAL_DONE)
		exchange_fail(link,
		              stage == DIAL_REFUSED ? HTTP_STATUS_FORBIDDEN
		                                    : HTTP_STATUS_BAD_GATEWAY,
		              link->dial->fault.text);
}

static unsigned find_route(struct link *link, struct error *err)
{
	return route_request(&link->proxy->rules, &link->arrival, &link->exchange->request,
	                     &link->exchange->route, err);
}

static void decide(struct link *link)
{
	static const struct step dialling = { .advance = await_server };
	struct exchange *exchange = link->exchange;
	const struct authority *to = &exchange->route.to;
	struct error err;
	unsigned refusal = find_route(link, &err);

	if (refusal) {
		exchange_fail(link, refusal, err.text);
		return;
	}
	if (link_limit_reached(link)) {
		exchange_fail(link, HTTP_STATUS_SERVICE_UNAVAILABLE, link_limit_reached(link));
		return;
	}
	exchange->allowed = true;
	exchange->reused = link->dial && streq(link->dial->to.host, to->host);
	if (!exchange->reused) {
		exchange_announce(link); /* The look-up and the handshake let the name out. */
		link_dial(link, to, link->arrival.tls ? DIAL_TLS : DIAL_HTTP);
	}
	link_go(link, &dialling, 0);
}

static void await_request(struct link *link)
{
	/* A server that speaks between requests is closing, or cannot be understood any more. */
	if (link->dial && (stream_peek(&link->server).len > 0 || link->server.ended))
		link_drop_server(link);
	if (!link_has_room(link, &link->client))
		return;

	struct bytes in = stream_peek(&link->client);

	if (in.len == 0) {
		if (link->client.ended)
			link_wind_down(link);
		return;
	}
	if (!link->exchange)
		link->exchange = exchange_new();
	stream_consume(&link->client, http_feed(&link->exchange->request, in.data, in.len));
	if (link->exchange->request.phase != HTTP_IN_HEAD)
		decide(link);
}

static void stop_waiting(struct link *link)
{
	struct error err;

	if (!link->exchange || !link->exchange->request.started) {
		link_wind_down(link);
		return;
	}
	(void)find_route(link, &err);
	error_format(&err, 0, "its head did not come within %u s",
	             link->proxy->limits.request_ms / 1000);
	exchange_fail(link, HTTP_STATUS_REQUEST_TIMEOUT, err.text);
}

const struct step exchange_awaiting = { .advance = await_request, .expire = stop_waiting };
