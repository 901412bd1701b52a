#include "proxy/http/http1.h"

#include "base/secret/locked.h"
#include "proxy/http/http1_text.h"
#include "proxy/server.h"

static bool read_message(struct stream *from, struct http_message *message)
{
	struct bytes in = stream_peek(from);

	if (in.len > 0) {
		stream_consume(from, http_feed(message, in.data, in.len));
	} else if (from->broken) {
		http_cut(message, "the connection broke");
	} else if (from->ended) {
		http_feed_end(message);
		message->unconfirmed = from->unconfirmed;
	}
	return in.len > 0 || from->ended;
}

static void write_piece(struct stream *to, const struct side *side, struct bytes piece)
{
	if (!side->chunked) {
		stream_write(to, piece.data, piece.len);
		return;
	}

	auto_buf struct buf chunk = { 0 };

	buf_printf(&chunk, "%zx\r\n", piece.len);
	buf_add(&chunk, piece.data, piece.len);
	buf_add_str(&chunk, "\r\n");
	stream_write(to, chunk.data, chunk.len);
}

static void write_end(struct stream *to, const struct side *side, struct http_fields trailers)
{
	auto_wipe struct buf end = { 0 };

	if (side->chunked)
		http1_add_last_chunk(&end, trailers);
	stream_write(to, end.data, end.len);
}

/* The server's side. */

static bool server_read(struct exchange *exchange)
{
	return read_message(&exchange->server->stream, &exchange->response);
}

static bool server_has_room(const struct exchange *exchange)
{
	return connection_has_room(exchange->connection, &exchange->server->stream);
}

static bool server_is_sending(const struct exchange *exchange)
{
	return stream_queued(&exchange->server->stream) > 0;
}

static void server_send_head(struct exchange *exchange, struct http_fields headers)
{
	bool to_proxy = dial_ends_at_proxy(exchange->server->dial);
	auto_wipe struct buf head = { 0 };

	exchange->service.chunked = exchange->request.chunked;
	http1_add_request(&head, &exchange->request, &exchange->route, headers,
	                  to_proxy ? exchange->connection->proxy->upstream_login : NULL);
	stream_write(&exchange->server->stream, head.data, head.len);
}

static void server_send_body(struct exchange *exchange, struct bytes piece)
{
	write_piece(&exchange->server->stream, &exchange->service, piece);
}

static void server_send_end(struct exchange *exchange, struct http_fields trailers)
{
	write_end(&exchange->server->stream, &exchange->service, trailers);
}

static bool keeps_alive(const struct exchange *exchange)
{
	return exchange->request.keep_alive && exchange->response.keep_alive &&
	       exchange->phase != EXCHANGE_UPGRADED;
}

static void server_release(struct exchange *exchange, enum ending ending)
{
	struct server *server = exchange->server;

	server->spent = ending != ENDED_WHOLE || !keeps_alive(exchange) || !exchange->sent.whole ||
	                server->stream.unwritable || server_is_sending(exchange);
}

const struct side_ops http1_server_ops = {
	.read = server_read,
	.has_room = server_has_room,
	.is_sending = server_is_sending,
	.send_head = server_send_head,
	.send_body = server_send_body,
	.send_end = server_send_end,
	.release = server_release,
};

/* The client's side. */

static bool client_read(struct exchange *exchange)
{
	return read_message(&exchange->connection->client, &exchange->request);
}

static bool client_has_room(const struct exchange *exchange)
{
	return connection_has_room(exchange->connection, &exchange->connection->client);
}

/* The value of the response's Connection header, or NULL for none. */
static const char *connection_of(const struct exchange *exchange)
{
	if (exchange->response.status < 200)
		return exchange->phase == EXCHANGE_UPGRADED ? "Upgrade" : NULL;
	if (!keeps_alive(exchange))
		return "close";
	return exchange->request.version == HTTP_1_0 ? "keep-alive" : NULL;
}

static void client_send_head(struct exchange *exchange, struct http_fields headers)
{
	struct http_message *response = &exchange->response;
	auto_wipe struct buf head = { 0 };

	if (response->status < 200 && exchange->request.version == HTTP_1_0 &&
	    exchange->phase != EXCHANGE_UPGRADED)
		return;
	/* HTTP/1.0 has no chunks, so the end of the connection has to end the body. */
	if (response->chunked && exchange->request.version == HTTP_1_0)
		response->chunked = response->keep_alive = false;
	exchange->client.chunked = response->chunked;
	http1_add_response(&head, response, headers, connection_of(exchange));
	stream_write(&exchange->connection->client, head.data, head.len);
}

static void client_send_body(struct exchange *exchange, struct bytes piece)
{
	write_piece(&exchange->connection->client, &exchange->client, piece);
}

static void client_send_end(struct exchange *exchange, struct http_fields trailers)
{
	write_end(&exchange->connection->client, &exchange->client, trailers);
}

static void client_release(struct exchange *exchange, enum ending ending)
{
	struct client_connection *connection = exchange->connection;

	/* The client need not wait for the record. */
	stream_flush(&connection->client);
	if (ending == ENDED_CUT) {
		connection_abort(connection);
	} else if (ending == ENDED_WHOLE && keeps_alive(exchange) &&
	           exchange->request.phase == HTTP_WHOLE) {
		connection_go(connection, &http1_awaiting, connection->proxy->limits.request_ms);
	} else {
		/* The client is left with the same doubt that it would have without the proxy. */
		if (ending == ENDED_UNCONFIRMED)
			stream_finish_unconfirmed(&connection->client);
		connection_wind_down(connection);
	}
}

static const struct side_ops client_ops = {
	.read = client_read,
	.has_room = client_has_room,
	.send_head = client_send_head,
	.send_body = client_send_body,
	.send_end = client_send_end,
	.release = client_release,
};

static void watch_client(struct exchange *exchange)
{
	struct stream *client = &exchange->connection->client;
	bool has_ended = exchange->sent.whole && stream_peek(client).len == 0 && client->ended;

	/*
	 * A client without TLS may have shut down its sending side and still wait for the response.
	 */
	if (client->unwritable || (has_ended && (client->tls || client->broken)))
		exchange->abandoned = true;
	else if (has_ended)
		stream_finish(&exchange->server->stream);
}

static void serve(struct client_connection *connection)
{
	struct exchange *exchange = TAILQ_FIRST(&connection->exchanges);

	if (exchange->phase == EXCHANGE_RELAYING)
		watch_client(exchange);
	exchange_advance(exchange);
}

static void await_request(struct client_connection *connection)
{
	static const struct step serving = { .advance = serve };

	if (!connection_has_room(connection, &connection->client))
		return;
	if (stream_peek(&connection->client).len == 0) {
		if (connection->client.ended)
			connection_wind_down(connection);
		return;
	}

	struct exchange *exchange =
		TAILQ_FIRST(&connection->exchanges) ?: exchange_new(connection, &client_ops);

	client_read(exchange);
	if (exchange->request.phase == HTTP_IN_HEAD)
		return;
	connection_go(connection, &serving, 0);
	exchange_begin(exchange);
}

static void stop_waiting(struct client_connection *connection)
{
	struct exchange *exchange = TAILQ_FIRST(&connection->exchanges);
	struct error err;

	if (!exchange || !exchange->request.started) {
		connection_wind_down(connection);
		return;
	}
	(void)route_request(&connection->proxy->rules, &connection->arrival, &exchange->request,
	                    &exchange->route, &err);
	error_format(&err, 0, "its head did not come within %u s",
	             connection->proxy->limits.request_ms / 1000);
	exchange_fail(exchange, HTTP_STATUS_REQUEST_TIMEOUT, err.text);
}

const struct step http1_awaiting = { .advance = await_request, .expire = stop_waiting };
