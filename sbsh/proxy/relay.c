/* Passes an allowed request on and its response back, both at once and as they come. */
#include <strings.h>

#include "base/locked.h"
#include "base/text.h"
#include "proxy/exchange.h"
#include "proxy/rewrite.h"

static void write_piece(struct stream *to, bool chunked, struct bytes piece)
{
	if (!chunked || piece.len == 0) {
		stream_write(to, piece.data, piece.len);
		return;
	}

	auto_buf struct buf chunk = { 0 };

	buf_printf(&chunk, "%zx\r\n", piece.len);
	buf_add(&chunk, piece.data, piece.len);
	buf_add_str(&chunk, "\r\n");
	stream_write(to, chunk.data, chunk.len);
}

static bool is_gzip(const struct http_message *message)
{
	return http_header_lists(message, "Content-Encoding", "gzip");
}

/* Feeds a body while there is room for what comes of it. */
static void pump_body(const struct link *link, struct http_message *message, struct stream *from,
                      const struct stream *to)
{
	/* Bytes that are dropped use up no room, so they are counted too. */
	for (unsigned reads = 0;
	     message->phase == HTTP_IN_BODY && link_has_room(link, to) && reads < 64; reads++) {
		struct bytes in = stream_peek(from);

		if (in.len == 0) {
			if (from->ended && !from->broken)
				http_feed_end(message);
			return;
		}
		stream_consume(from, http_feed(message, in.data, in.len));
	}
}

static void on_request_body(void *owner, const char *data, size_t len)
{
	struct link *link = owner;
	struct exchange *exchange = link->exchange;

	capture_add(&link->proxy->reporter, &exchange->sent, data, len);
	write_piece(&link->server, exchange->request.chunked, (struct bytes){ data, len });
}

static void client_left(struct link *link)
{
	exchange_close(link, "the client closed the connection");
	link->step = NULL;
}

static void pass_request(struct link *link)
{
	struct exchange *exchange = link->exchange;
	struct http_message *request = &exchange->request;
	struct stream *client = &link->client;

	pump_body(link, request, client, &link->server);
	if (request->phase == HTTP_WHOLE && !exchange->sent.whole) {
		auto_wipe struct buf end = { 0 };

		exchange->sent.whole = true;
		if (request->chunked)
			rewrite_trailers(request, &end);
		stream_write(&link->server, end.data, end.len);
	}
	if (request->phase == HTTP_MALFORMED && !client->ended) {
		auto_free char *why = xasprintf("its body is malformed: %s", request->fault);

		exchange_fail(link, HTTP_STATUS_BAD_REQUEST, why);
	} else if (request->phase == HTTP_MALFORMED || client->broken || client->unwritable) {
		client_left(link);
	} else if (request->phase == HTTP_WHOLE && !stream_peek(client).len && client->ended) {
		/* It has given up, or waits with its sending side shut. The server can tell as
		 * well. */
		if (!client->tls)
			stream_finish(&link->server);
		else if (!stream_queued(&link->server))
			client_left(link);
	}
}

/* Only a host that may have been sent a secret has its bytes held back. */
static void pass_response_piece(struct link *link, const char *data, size_t len, bool is_last)
{
	struct exchange *exchange = link->exchange;
	struct bytes shown = mask_stream_feed(&exchange->masking, &link->proxy->vault.from_agent,
	                                      data, len, is_last || !exchange->guarded);

	capture_add(&link->proxy->reporter, &exchange->received, shown.data, shown.len);
	write_piece(&link->client, exchange->response.chunked, shown);
}

static void on_response_body(void *link, const char *data, size_t len)
{
	pass_response_piece(link, data, len, false);
}

static void write_masked(struct link *link, struct buf *text)
{
	mask_apply(&link->proxy->vault.from_agent, text->data, text->len);
	stream_write(&link->client, text->data, text->len);
}

static void pass_head(struct link *link, const char *connection)
{
	auto_wipe struct buf head = { 0 };

	rewrite_response(&link->exchange->response, link->exchange->guarded, connection, &head);
	write_masked(link, &head);
}

static bool pump_frames(struct link *link, struct websocket *socket, struct stream *from,
                        struct stream *to, struct capture *capture)
{
	bool guarded = link->exchange->guarded && to == &link->client;
	struct bytes in = link_has_room(link, to) ? stream_peek(from) : (struct bytes){ 0 };
	auto_buf struct buf frames = { 0 };
	auto_buf struct buf payload = { 0 };

	if (!websocket_relay(socket, guarded ? &link->proxy->vault.from_agent : NULL, in, &frames,
	                     &payload))
		return false;
	capture_add(&link->proxy->reporter, capture, buf_str(&payload), payload.len);
	capture->whole = socket->head_len == 0;
	stream_write(to, frames.data, frames.len);
	stream_consume(from, in.len);
	return true;
}

static void relay_frames(struct link *link)
{
	struct exchange *exchange = link->exchange;
	struct stream *client = &link->client;
	struct stream *server = &link->server;

	(void)pump_frames(link, &exchange->outward, client, server, &exchange->sent);
	if (!pump_frames(link, &exchange->inward, server, client, &exchange->received)) {
		exchange_fail(link, HTTP_STATUS_BAD_GATEWAY,
		              "the server sent frames that cannot be searched for secrets");
	} else if (server->ended || (client->ended && !stream_queued(server)) ||
	           client->unwritable) {
		exchange_close(link, server->broken ? "the connection was reset" : "");
		link_wind_down(link);
	}
}

static void switch_protocols(struct link *link)
{
	static const struct step relaying_frames = { .advance = relay_frames };
	struct exchange *exchange = link->exchange;

	if (!exchange->route.websocket || exchange->request.phase != HTTP_WHOLE ||
	    !http_header_lists(&exchange->response, "Upgrade", "websocket")) {
		exchange_fail(link, HTTP_STATUS_BAD_GATEWAY,
		              "the server switched to a protocol that was not offered");
		return;
	}
	exchange->status = HTTP_STATUS_SWITCHING_PROTOCOLS;
	pass_head(link, "Upgrade");
	link_go(link, &relaying_frames, 0);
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

static void begin_response(struct link *link, unsigned status)
{
	struct exchange *exchange = link->exchange;
	const struct http_message *request = &exchange->request;
	struct http_message *response = &exchange->response;
	bool has_none = request->parser.method == HTTP_HEAD || status == HTTP_STATUS_NO_CONTENT ||
	                status == HTTP_STATUS_NOT_MODIFIED;

	if (exchange->guarded && !has_none && is_encoded(response)) {
		exchange_fail(
			link, HTTP_STATUS_BAD_GATEWAY,
			"the server compressed its response unasked, so it cannot be searched "
			"for secrets");
		return;
	}
	http_begin_body(response, has_none, on_response_body, link);
	exchange->status = status;
	exchange->received.gzip = is_gzip(response);
	exchange->last = !request->keep_alive || !response->keep_alive;
	pass_head(link, exchange->last               ? "close"
	                : request->parser.http_minor ? NULL
	                                             : "keep-alive");
}

static void take_head(struct link *link)
{
	struct http_message *response = &link->exchange->response;
	unsigned status = response->parser.status_code;

	if (status == HTTP_STATUS_SWITCHING_PROTOCOLS) {
		switch_protocols(link);
	} else if (status / 100 == 1) {
		pass_head(link, NULL);
		http_free(response);
		http_init(response, HTTP_RESPONSE);
	} else if (status < 100) {
		exchange_fail(link, HTTP_STATUS_BAD_GATEWAY, "the response has no valid status");
	} else {
		begin_response(link, status);
	}
}

static void finish(struct link *link)
{
	struct exchange *exchange = link->exchange;
	bool last = exchange->last || exchange->request.phase != HTTP_WHOLE;
	auto_wipe struct buf end = { 0 };

	pass_response_piece(link, "", 0, true);
	if (exchange->response.chunked)
		rewrite_trailers(&exchange->response, &end);
	write_masked(link, &end);
	exchange->received.whole = true;
	/* The client need not wait for the record. */
	stream_flush(&link->client);
	exchange_close(link, "");
	if (link->server.unwritable || stream_queued(&link->server))
		link_drop_server(link);
	if (last)
		link_wind_down(link);
	else
		link_go(link, &exchange_awaiting, link->proxy->limits.request_ms);
}

static void server_failed(struct link *link)
{
	const struct exchange *exchange = link->exchange;

	/* Clients know that a kept connection can close under them, and when to try again. */
	if ((exchange->reused && !exchange->heard) || link->client.ended) {
		exchange_close(link, "the connection closed before the response was whole");
		link_abort(link);
		return;
	}

	auto_free char *why = xasprintf("the server's response is unusable: %s",
	                                exchange->response.fault ?: "the connection broke");

	exchange_fail(link, HTTP_STATUS_BAD_GATEWAY, why);
}

static void pass_response(struct link *link)
{
	struct http_message *response = &link->exchange->response;
	struct stream *server = &link->server;

	if (response->phase == HTTP_IN_HEAD && link_has_room(link, &link->client)) {
		struct bytes in = stream_peek(server);

		link->exchange->heard |= in.len > 0;
		if (in.len > 0)
			stream_consume(server, http_feed(response, in.data, in.len));
		else if (server->ended)
			http_feed_end(response);
	}
	if (response->phase == HTTP_AT_BODY) {
		take_head(link);
		if (!link->exchange)
			return;
	}
	pump_body(link, response, server, &link->client);
	if (response->phase == HTTP_WHOLE)
		finish(link);
	else if ((response->phase == HTTP_MALFORMED || server->broken) &&
	         !stream_queued(&link->client))
		server_failed(link);
}

static void relay(struct link *link)
{
	pass_request(link);
	if (link->exchange)
		pass_response(link);
}

static void give_up(struct link *link)
{
	auto_free char *why =
		xasprintf("no byte has moved for %u s", link->proxy->limits.silence_ms / 1000);

	exchange_fail(link, HTTP_STATUS_GATEWAY_TIMEOUT, why);
}

void relay_start(struct link *link)
{
	static const struct step relaying = { .advance = relay,
		                              .expire = give_up,
		                              .patient = true };
	struct exchange *exchange = link->exchange;
	struct proxy *proxy = link->proxy;
	bool serves = vault_serves(&proxy->vault, &exchange->route.to);
	bool to_proxy = link->dial->through_proxy && !link->arrival.tls;
	const struct rewriting how = {
		.route = &exchange->route,
		.vault = serves && link->dial->confidential ? &proxy->vault : NULL,
		/* The further proxy may quote its login, as in an answer to TRACE. */
		.guarded = serves || (to_proxy && proxy->upstream_login[0]),
		.to_proxy = to_proxy,
		.proxy_login = proxy->upstream_login,
	};
	auto_wipe struct buf head = { 0 };

	if (serves && !how.vault)
		report_notice(&proxy->reporter,
		              "%s gets placeholders over http://; secrets need https://",
		              exchange->route.to.host);
	exchange->guarded = how.guarded;
	exchange->sent.gzip = is_gzip(&exchange->request);
	rewrite_request(&exchange->request, &how, &head, &exchange->secrets);
	if (exchange->reused || exchange->secrets.len > 0)
		exchange_announce(link);
	stream_write(&link->server, head.data, head.len);
	http_begin_body(&exchange->request, false, on_request_body, link);
	link_go(link, &relaying, proxy->limits.silence_ms);
}
