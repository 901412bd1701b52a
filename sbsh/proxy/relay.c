/* Passes an allowed request on and its response back, both at once and as they come. */
#include <strings.h>

#include "base/clock.h"
#include "base/secret/locked.h"
#include "base/text.h"
#include "proxy/exchange.h"
#include "proxy/git/route.h"
#include "proxy/server.h"

#define REPLAY_BYTES_MAX (64UL * 1024)
#define ATTEMPTS_MAX 4
/* Bytes that are dropped use up no room, so reads are counted too. */
#define READS_MAX 64

static bool is_gzip(const struct http_message *message)
{
	return http_header_lists(message, "Content-Encoding", "gzip");
}

static void note_progress(struct exchange *exchange)
{
	exchange->connection->changes++;
	/* Like a WebSocket, a call may wait for news as long as it likes. */
	if (!exchange->grpc)
		exchange->deadline = clock_deadline(exchange->connection->proxy->limits.silence_ms);
}

/* Reads a body while there is room for what comes of it. */
static void pump_body(struct exchange *exchange, const struct http_message *message,
                      const struct side_ops *from, const struct side_ops *to)
{
	unsigned reads = 0;

	while (message->phase == HTTP_IN_BODY && reads < READS_MAX && !exchange->fault &&
	       to->has_room(exchange) && from->read(exchange))
		reads++;
	if (reads > 0)
		note_progress(exchange);
}

static void forget_body(struct exchange *exchange)
{
	exchange->replayable = false;
	buf_free(&exchange->body_start);
}

static void on_request_body(void *owner, const char *data, size_t len)
{
	struct exchange *exchange = owner;
	bool is_relaying = exchange->phase == EXCHANGE_RELAYING;

	capture_add(&exchange->connection->proxy->reporter, &exchange->sent, data, len);
	if (is_relaying && exchange->body_start.len + len > REPLAY_BYTES_MAX)
		forget_body(exchange);
	if (exchange->replayable)
		buf_add(&exchange->body_start, data, len);
	if (is_relaying)
		exchange->service.ops->send_body(exchange, (struct bytes){ data, len });
}

static void end_request(struct exchange *exchange)
{
	auto_wipe struct buf trailers = { 0 };

	exchange->sent.whole = true;
	rewrite_trailers(&exchange->request, &trailers);
	if (exchange->request.has_body)
		exchange->service.ops->send_end(exchange, http_fields_of(&trailers));
}

/* False if it has closed the exchange. */
static bool pass_request(struct exchange *exchange)
{
	const struct http_message *request = &exchange->request;

	pump_body(exchange, request, exchange->client.ops, exchange->service.ops);
	if (request->phase == HTTP_WHOLE && !exchange->sent.whole)
		end_request(exchange);
	if (request->phase == HTTP_MALFORMED && !request->cut) {
		auto_free char *why = xasprintf("its body is malformed: %s", request->fault);

		exchange_fail(exchange, HTTP_STATUS_BAD_REQUEST, why);
		return false;
	}
	/* A request that the client has sent in full still goes out. */
	if (request->cut || (exchange->abandoned && !exchange->service.ops->is_sending(exchange))) {
		exchange_close(exchange, ENDED_CUT, "the client closed the connection");
		return false;
	}
	return true;
}

/* Only a host that may have been sent a secret has its bytes held back. */
static void pass_response_piece(struct exchange *exchange, const char *data, size_t len,
                                bool is_last)
{
	struct proxy *proxy = exchange->connection->proxy;
	struct bytes shown = mask_stream_feed(&exchange->masking, &proxy->vault.from_agent, data,
	                                      len, is_last || !exchange->guarded);

	capture_add(&proxy->reporter, &exchange->received, shown.data, shown.len);
	if (shown.len > 0)
		exchange->client.ops->send_body(exchange, shown);
	if (!proxy_is_roomy(proxy))
		mask_stream_trim(&exchange->masking);
}

static void on_response_body(void *exchange, const char *data, size_t len)
{
	pass_response_piece(exchange, data, len, false);
}

/* The client of a call may wait for the end of a message before it sends the next. */
static void on_response_messages(void *owner, const char *data, size_t len)
{
	struct exchange *exchange = owner;
	struct grpc_body *body = &exchange->messages;
	auto_wipe struct buf out = { 0 };

	if (!exchange->fault)
		exchange->fault = grpc_relay(body, &exchange->connection->proxy->vault.from_agent,
		                             (struct bytes){ data, len }, &out);
	pass_response_piece(exchange, buf_str(&out), out.len,
	                    !body->sized && grpc_is_between_messages(body) &&
	                            grpc_has_messages(&exchange->request));
}

static http_body_fn *choose_reader(struct exchange *exchange)
{
	if (!exchange->guarded || !grpc_has_messages(&exchange->response))
		return on_response_body;
	exchange->messages.packed_bytes = &exchange->connection->proxy->packed_bytes;
	exchange->messages.sized = http_header(&exchange->response, "Content-Length");
	return on_response_messages;
}

static void mask_text(const struct exchange *exchange, struct buf *text)
{
	mask_apply(&exchange->connection->proxy->vault.from_agent, text->data, text->len);
}

static void pass_head(struct exchange *exchange)
{
	auto_wipe struct buf headers = { 0 };

	rewrite_response(&exchange->response, &exchange->route, exchange->guarded, &headers);
	mask_text(exchange, &exchange->response.subject);
	mask_text(exchange, &headers);
	exchange->client.ops->send_head(exchange, http_fields_of(&headers));
}

static bool is_encoded(const struct http_message *response)
{
	struct http_fields fields = http_headers(response);

	for (struct http_field field; http_next_field(&fields, &field);)
		if (strcasecmp(field.name, "Content-Encoding") == 0 && field.value[0] &&
		    strcasecmp(field.value, "identity") != 0)
			return true;
	return false;
}

/* This and the next two return why the response cannot be passed on, or NULL. */
static const char *switch_protocols(struct exchange *exchange)
{
	if (!exchange->route.websocket || exchange->request.phase != HTTP_WHOLE ||
	    !http_header_lists(&exchange->response, "Upgrade", "websocket"))
		return "the server switched to a protocol that was not offered";
	exchange->status = HTTP_STATUS_SWITCHING_PROTOCOLS;
	exchange->phase = EXCHANGE_UPGRADED;
	exchange->deadline = NO_DEADLINE;
	pass_head(exchange);
	return NULL;
}

/* Git would only say that it cannot ask for a user's name. */
static void explain_git_login(const struct exchange *exchange)
{
	struct reporter *reporter = &exchange->connection->proxy->reporter;
	const struct strv *secrets = &exchange->secrets;

	if (secrets->len > 0)
		report_notice(
			reporter,
			"%s did not accept [secret %s]; it may have expired, or need git_user",
			exchange->route.to.host, secrets->items[secrets->len - 1]);
	else if (exchange->route.rule->repository)
		report_notice(reporter, "GitHub wants a token, which sbshd reads from "
		                        "/etc/sbsh/secrets/github and agent-sandbox from GH_TOKEN");
}

static const char *begin_response(struct exchange *exchange, unsigned status)
{
	struct http_message *response = &exchange->response;
	bool has_none = streq(http_method(&exchange->request), "HEAD") ||
	                status == HTTP_STATUS_NO_CONTENT || status == HTTP_STATUS_NOT_MODIFIED;

	if (exchange->guarded && !has_none && is_encoded(response))
		return "the server compressed its response unasked, so it cannot be searched for "
		       "secrets";
	if (status == HTTP_STATUS_UNAUTHORIZED &&
	    git_route_lacks_login(&exchange->request, &exchange->route))
		explain_git_login(exchange);
	http_begin_body(response, has_none, choose_reader(exchange), exchange);
	exchange->status = status;
	exchange->received.gzip = is_gzip(response);
	pass_head(exchange);
	return NULL;
}

static const char *take_head(struct exchange *exchange)
{
	unsigned status = exchange->response.status;

	forget_body(exchange);
	if (status < 100)
		return "the response has no valid status";
	if (status == HTTP_STATUS_SWITCHING_PROTOCOLS)
		return switch_protocols(exchange);
	if (status >= 200)
		return begin_response(exchange, status);
	pass_head(exchange);
	http_reset(&exchange->response);
	return NULL;
}

static void finish(struct exchange *exchange)
{
	auto_wipe struct buf trailers = { 0 };

	pass_response_piece(exchange, "", 0, true);
	/* Many servers end so and most clients accept it, so only the record tells of the doubt. */
	if (exchange->response.unconfirmed) {
		exchange_close(
			exchange, ENDED_UNCONFIRMED,
			"the response may be cut short: it has no length, and the server closed "
			"without TLS's close_notify");
		return;
	}
	rewrite_trailers(&exchange->response, &trailers);
	mask_text(exchange, &trailers);
	if (exchange->response.has_body)
		exchange->client.ops->send_end(exchange, http_fields_of(&trailers));
	exchange->received.whole = true;
	exchange_close(exchange, ENDED_WHOLE, "");
}

static bool is_idempotent(const struct http_message *request)
{
	return text_lists("GET HEAD OPTIONS TRACE QUERY PUT DELETE", http_method(request));
}

static void server_failed(struct exchange *exchange)
{
	const struct http_message *response = &exchange->response;
	/* A kept connection can close just as a request is sent on it. */
	bool was_stale = exchange->reused && response->cut && !response->started;
	bool may_repeat = (was_stale || exchange->bad_http2) && is_idempotent(&exchange->request);

	if (exchange->replayable && exchange->attempts < ATTEMPTS_MAX &&
	    (exchange->unprocessed || may_repeat)) {
		/* Some servers get only HTTP/1.1 right, and their usual clients never notice. */
		if (exchange->bad_http2)
			server_insists_on_http1(exchange->server);
		exchange_retry(exchange);
	} else if ((was_stale && !exchange->grpc) || exchange->connection->client.ended) {
		/* Clients know when to try again. */
		exchange_close(exchange, ENDED_CUT,
		               "the connection closed before the response was whole");
	} else {
		auto_free char *why =
			xasprintf("the server's response is unusable: %s", response->fault);

		exchange_fail(exchange, HTTP_STATUS_BAD_GATEWAY, why);
	}
}

static void give_up(struct exchange *exchange)
{
	auto_free char *why = xasprintf("no byte has moved for %u s",
	                                exchange->connection->proxy->limits.silence_ms / 1000);

	exchange_fail(exchange, HTTP_STATUS_GATEWAY_TIMEOUT, why);
}

static void pass_response(struct exchange *exchange)
{
	const struct http_message *response = &exchange->response;

	if (response->phase == HTTP_IN_HEAD && exchange->client.ops->has_room(exchange) &&
	    exchange->service.ops->read(exchange))
		note_progress(exchange);
	if (response->phase == HTTP_AT_BODY)
		exchange->fault = take_head(exchange);
	pump_body(exchange, response, exchange->service.ops, exchange->client.ops);
	if (response->phase == HTTP_WHOLE && !grpc_is_between_messages(&exchange->messages))
		exchange->fault = exchange->fault ?: "the response ends within a gRPC message";
	if (exchange->fault)
		exchange_fail(exchange, HTTP_STATUS_BAD_GATEWAY, exchange->fault);
	else if (response->phase == HTTP_WHOLE)
		finish(exchange);
	else if (response->phase == HTTP_MALFORMED)
		server_failed(exchange);
	else if (exchange->connection->woken_us >= exchange->deadline)
		give_up(exchange);
}

void relay_advance(struct exchange *exchange)
{
	if (pass_request(exchange))
		pass_response(exchange);
}

void relay_init(struct exchange *exchange)
{
	exchange->replayable = true;
	exchange->sent.gzip = is_gzip(&exchange->request);
	http_begin_body(&exchange->request, false, on_request_body, exchange);
}

static struct rewriting choose_rewriting(const struct exchange *exchange)
{
	struct proxy *proxy = exchange->connection->proxy;
	const struct dial *dial = exchange->server->dial;
	bool serves = vault_serves(&proxy->vault, &exchange->route.to);
	const char *login = dial_ends_at_proxy(dial) ? proxy->upstream_login : "";
	const struct rewriting how = {
		.route = &exchange->route,
		.vault = serves && dial->confidential ? &proxy->vault : NULL,
		/* The further proxy may quote its login, as in an answer to TRACE. */
		.guarded = serves || login[0],
	};

	if (serves && !how.vault)
		report_notice(&proxy->reporter,
		              "%s gets placeholders over http://; secrets need https://",
		              exchange->route.to.host);
	return how;
}

void relay_start(struct exchange *exchange)
{
	const struct rewriting how = choose_rewriting(exchange);
	const struct buf *body = &exchange->body_start;
	auto_wipe struct buf headers = { 0 };

	rewrite_request(&exchange->request, &how, &headers, &exchange->secrets);
	if (!exchange->request_id || exchange->secrets.len > 0)
		exchange_announce(exchange);
	exchange->phase = EXCHANGE_RELAYING;
	exchange->guarded = how.guarded;
	exchange->reused = exchange->server->requests++ > 0;
	exchange->attempts++;
	exchange->sent.whole = false;
	exchange->service.ops = server_ops(exchange->server);
	exchange->service.ops->send_head(exchange, http_fields_of(&headers));
	if (body->len > 0)
		exchange->service.ops->send_body(exchange, buf_bytes(body));
	note_progress(exchange);
	relay_advance(exchange);
}
