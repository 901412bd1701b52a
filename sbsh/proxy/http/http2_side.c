#include "proxy/http/http2_side.h"

#include "base/clock.h"
#include "base/secret/locked.h"
#include "proxy/http/http2.h"
#include "proxy/http/http2_head.h"
#include "proxy/server.h"

static void read_interim(struct http2_stream *stream, struct http_message *message)
{
	struct http_fields rest = http2_read_head(message, http_fields_of(&stream->interim), false);

	buf_drop_front(&stream->interim, (size_t)(rest.next - stream->interim.data));
}

static void read_head(struct http2_stream *stream, struct http_message *message)
{
	bool has_body = !stream->ended || stream->body.len > 0 || stream->trailers.len > 0;

	(void)http2_read_head(message, http_fields_of(&stream->head), has_body);
	buf_wipe(&stream->head);
}

/* Why no more will come of a stream that has not ended, or NULL. */
static const char *why_cut(const struct http2_stream *stream)
{
	if (stream->closed)
		return stream->error_code == NGHTTP2_REFUSED_STREAM ? "its stream was refused"
		                                                    : "its stream was reset";
	if (http2_is_over(stream->http2))
		return stream->http2->fault ?: "the connection closed before its end";
	return NULL;
}

static bool read_message(struct http2_stream *stream, struct http_message *message)
{
	struct bytes piece = queue_peek(&stream->body);
	bool in_head = message->phase == HTTP_IN_HEAD;

	if (stream->fault) {
		http_reject(message, stream->fault);
	} else if (in_head && stream->interim.len > 0) {
		read_interim(stream, message);
	} else if (in_head && stream->has_head) {
		read_head(stream, message);
	} else if (!in_head && piece.len > 0) {
		message->on_body(message->owner, piece.data, piece.len);
		http2_consume(stream, piece.len);
	} else if (!stream->ended) {
		if (!why_cut(stream))
			return false;
		http_cut(message, why_cut(stream));
	}
	if (message->phase == HTTP_IN_BODY && stream->ended && stream->body.len == 0)
		http2_read_trailers(message, http_fields_of(&stream->trailers));
	return true;
}

static bool has_room(const struct http2_stream *stream)
{
	return stream->out.len <
	       (proxy_is_roomy(stream->http2->proxy) ? PROXY_ROOMY_QUEUE_BYTES : 1);
}

/* The server's side. */

static bool server_read(struct exchange *exchange)
{
	struct http2_stream *stream = exchange->service.stream;
	bool has_read = read_message(stream, &exchange->response);

	exchange->bad_http2 = stream->fault || stream->http2->fault ||
	                      stream->error_code == NGHTTP2_PROTOCOL_ERROR;
	if (!exchange->response.cut || exchange->response.started)
		return has_read;
	if (stream->error_code == NGHTTP2_HTTP_1_1_REQUIRED)
		server_insists_on_http1(exchange->server);
	/* The library gives the first code also to the streams that a GOAWAY leaves out. */
	exchange->unprocessed = stream->error_code == NGHTTP2_REFUSED_STREAM ||
	                        stream->error_code == NGHTTP2_HTTP_1_1_REQUIRED;
	/* A reset is an answer, unlike the end of a connection that was kept too long. */
	exchange->response.started = stream->closed;
	return has_read;
}

static bool server_has_room(const struct exchange *exchange)
{
	return has_room(exchange->service.stream);
}

static bool server_is_sending(const struct exchange *exchange)
{
	const struct http2_stream *stream = exchange->service.stream;

	return (stream->out_state != HTTP2_OUT_DONE && !stream->closed) ||
	       stream_queued(&exchange->server->stream) > 0;
}

static void server_send_head(struct exchange *exchange, struct http_fields headers)
{
	auto_wipe struct buf head = { 0 };

	http2_add_request(&head, &exchange->request, &exchange->route,
	                  exchange->connection->arrival.tls, headers);
	exchange->service.stream =
		http2_request(exchange->server->http2, http_fields_of(&head),
	                      exchange->request.has_body, exchange->secrets.len > 0);
}

static void server_send_body(struct exchange *exchange, struct bytes piece)
{
	http2_write(exchange->service.stream, piece);
}

static void server_send_end(struct exchange *exchange, struct http_fields trailers)
{
	http2_end(exchange->service.stream, trailers);
}

static void server_release(struct exchange *exchange, enum ending ending)
{
	struct http2_stream *stream = exchange->service.stream;
	struct server *server = exchange->server;

	(void)ending;
	/* Cancelled requests must not pile up before a server that does not read. */
	server->spent |= exchange->unprocessed || (!stream->closed && !server->stream.writable);
	http2_reset(stream, NGHTTP2_CANCEL);
	http2_release(stream);
}

const struct side_ops http2_server_ops = {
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
	return read_message(exchange->client.stream, &exchange->request);
}

/* Interim heads are not queued in the stream, so they wait for room in the connection. */
static bool client_has_room(const struct exchange *exchange)
{
	const struct client_connection *connection = exchange->connection;

	return exchange->status ? has_room(exchange->client.stream)
	                        : connection_has_room(connection, &connection->client);
}

static void client_send_head(struct exchange *exchange, struct http_fields headers)
{
	const struct http_message *response = &exchange->response;
	auto_wipe struct buf head = { 0 };

	http2_add_response(&head, response->status, headers);
	if (response->status < 200)
		http2_inform(exchange->client.stream, http_fields_of(&head));
	else
		http2_respond(exchange->client.stream, http_fields_of(&head), response->has_body);
}

static void client_send_body(struct exchange *exchange, struct bytes piece)
{
	http2_write(exchange->client.stream, piece);
}

static void client_send_end(struct exchange *exchange, struct http_fields trailers)
{
	http2_end(exchange->client.stream, trailers);
}

static void client_release(struct exchange *exchange, enum ending ending)
{
	struct http2_stream *stream = exchange->client.stream;

	if (ending == ENDED_UNCONFIRMED)
		http2_end(stream, (struct http_fields){ 0 });
	else if (ending == ENDED_CUT && exchange->status)
		http2_fail(stream);
	else if (ending == ENDED_CUT)
		http2_reset(stream, NGHTTP2_INTERNAL_ERROR);
	http2_release(stream);
}

static const struct side_ops client_ops = {
	.read = client_read,
	.has_room = client_has_room,
	.send_head = client_send_head,
	.send_body = client_send_body,
	.send_end = client_send_end,
	.release = client_release,
};

static void begin(struct client_connection *connection, struct http2_stream *stream)
{
	struct exchange *exchange = exchange_new(connection, &client_ops);

	stream->exchange = exchange;
	exchange->client.stream = stream;
	read_head(stream, &exchange->request);
	if (stream->fault) {
		exchange->request.fault = stream->fault;
		exchange->request.phase = HTTP_MALFORMED;
		exchange->request.too_large = stream->too_large;
	}
	exchange_begin(exchange);
}

static void serve_stream(struct client_connection *connection, struct http2_stream *stream,
                         bool is_over)
{
	struct exchange *exchange = stream->exchange;

	if (exchange && stream->closed) {
		exchange_close(exchange, ENDED_CUT, stream->fault ?: "the stream was reset");
	} else if (exchange) {
		exchange->abandoned = is_over;
		exchange_advance(exchange);
	} else if (stream->released) {
		return;
	} else if (stream->fault || (stream->has_head && !stream->closed)) {
		begin(connection, stream);
	} else if (stream->closed) {
		http2_release(stream); /* The exchange was cancelled before anything was sent. */
	}
}

/* Each exchange has its own deadline. This deadline is for a client that neither asks nor reads. */
static void set_deadline(struct client_connection *connection, bool has_read)
{
	const struct proxy_limits *limits = &connection->proxy->limits;

	if (!TAILQ_EMPTY(&connection->exchanges))
		connection->deadline = NO_DEADLINE;
	else if (connection->deadline == NO_DEADLINE || (has_read && !connection->surplus))
		connection->deadline = clock_deadline(TAILQ_EMPTY(&connection->http2->streams)
		                                              ? limits->request_ms
		                                              : limits->silence_ms);
}

static void hang_up(struct client_connection *connection)
{
	const char *fault = connection->http2->fault;

	if (fault)
		connection_report_fault(connection, "HTTP/2", fault, "");
	for (struct exchange *exchange; (exchange = TAILQ_FIRST(&connection->exchanges));)
		exchange_close(exchange, ENDED_CUT, fault ?: "the client closed the connection");
	http2_finish(connection->http2);
	http2_free(take_ptr(&connection->http2));
	connection_wind_down(connection);
}

static void serve(struct client_connection *connection)
{
	struct http2 *http2 = connection->http2;
	uint64_t sent = http2->body_bytes_sent;

	http2_receive(http2);

	bool is_over = http2_is_over(http2) || connection->client.unwritable;

	for (struct http2_stream *next, *stream = TAILQ_FIRST(&http2->streams);
	     stream && !http2->fault; stream = next) {
		next = TAILQ_NEXT(stream, list);
		serve_stream(connection, stream, is_over);
	}
	http2_send(http2);
	set_deadline(connection, http2->body_bytes_sent != sent);
	if (http2->fault || (is_over && TAILQ_EMPTY(&connection->exchanges)))
		hang_up(connection);
}

void http2_serve(struct client_connection *connection)
{
	static const struct step serving = { .advance = serve, .expire = hang_up };

	connection->http2 = http2_new(connection->proxy, &connection->client, true);
	connection->step = &serving;
}
