/*
 * Any bytes as what an HTTP/2 client sends after its preface, as what a server sends, and as a gRPC
 * body. A request that is let out must be read by a server of HTTP/1.1 as the same request, with a
 * body no longer than it says. A gRPC body must keep its form, and lose its secret.
 */
#include <stdlib.h>

#include "base/text.h"
#include "fuzz.h"
#include "proxy/http/grpc.h"
#include "proxy/http/http1_text.h"
#include "proxy/http/http2.h"
#include "proxy/http/http2_head.h"
#include "proxy/http/rewrite.h"
#include "verdict/network/netmap.h"

#define SETTINGS "\0\0\0\4\0\0\0\0\0"

static struct proxy proxy = { .limits.connections = UINT32_MAX };
static struct mask mask;

static void ignore_body(void *owner, const char *data, size_t len)
{
	(void)owner, (void)data, (void)len;
}

static void check_as_http1(struct http_message *request, const struct route *route,
                           const struct http2_stream *stream)
{
	auto_buf struct buf headers = { 0 }, head = { 0 };
	auto_strv struct strv used = { 0 };
	struct http_message again;

	http_begin_body(request, false, ignore_body, NULL);
	rewrite_request(request, &(struct rewriting){ .route = route }, &headers, &used);
	http1_add_request(&head, request, route, http_fields_of(&headers), NULL);
	http_init(&again, HTTP_REQUEST);
	require(http_feed(&again, head.data, head.len) == head.len && again.phase == HTTP_AT_BODY);
	require(streq(again.method, request->method) && streq(again.subject.data, route->target));
	require(!again.upgrade && http_header_count(&again, "Host") == 1);
	require(again.chunked ? request->has_body
	                      : stream->body.len <= again.parser.content_length);
	require(again.chunked || !stream->ended || stream->body.len == again.parser.content_length);
	http_free(&again);
}

static void take_message(struct http2_stream *stream)
{
	const struct arrival arrival = { net_map_address(&proxy.rules, "a"), PORT_HTTP, false,
		                         NULL };
	struct http_message message;
	struct route route;
	struct error err;

	http_init(&message, stream->http2->to_client ? HTTP_REQUEST : HTTP_RESPONSE);
	(void)http2_read_head(&message, http_fields_of(&stream->head),
	                      !stream->ended || stream->body.len > 0);
	if (stream->http2->to_client && stream->has_head && !stream->fault &&
	    route_request(&proxy.rules, &arrival, &message, &route, &err) == 0)
		check_as_http1(&message, &route, stream);
	http2_read_trailers(&message, http_fields_of(&stream->trailers));
	http_free(&message);
	/* A peer may send as much as the protocol's default until it has read our settings. */
	require(stream->body.len <= stream->window + NGHTTP2_INITIAL_WINDOW_SIZE);
	while (stream->body.len > 0)
		http2_consume(stream, queue_peek(&stream->body).len);
}

static void feed(struct http2 *http2, struct bytes piece)
{
	buf_add(&http2->connection->in, piece.data, piece.len);
	http2_receive(http2);
	http2_send(http2);
}

static void try_connection(struct bytes input, bool to_client)
{
	static const char request[] = ":method\0GET\0:scheme\0http\0:authority\0a\0:path\0/";
	static const char response[] = ":status\0"
				       "200";
	struct stream connection = { .unwritable = true };
	struct http2 *http2 = http2_new(&proxy, &connection, to_client);

	if (to_client)
		feed(http2, (struct bytes){ NGHTTP2_CLIENT_MAGIC, NGHTTP2_CLIENT_MAGIC_LEN });
	else
		require(http2_request(http2,
		                      (struct http_fields){ request, request + sizeof(request) },
		                      false, false)
		                ->id == 1);
	feed(http2, (struct bytes){ SETTINGS, sizeof(SETTINGS) - 1 });
	while (input.len > 0)
		feed(http2, fuzz_take_piece(&input));
	for (struct http2_stream *next, *stream = TAILQ_FIRST(&http2->streams); stream;
	     stream = next) {
		next = TAILQ_NEXT(stream, list);
		take_message(stream);
		if (to_client && stream->has_head) {
			http2_respond(stream,
			              (struct http_fields){ response, response + sizeof(response) },
			              true);
			http2_write(stream, (struct bytes){ "body", 4 });
			http2_end(stream, (struct http_fields){ 0 });
		} else {
			http2_reset(stream, NGHTTP2_CANCEL);
		}
		http2_release(stream);
	}
	http2_send(http2);
	http2_free(http2);
	buf_free(&connection.in);
	require(proxy.stream_count == 0 && proxy.window_bytes == 0);
}

/* False if it cannot be searched, or ends within a message. */
static bool relay_messages(struct bytes input, struct buf *out)
{
	struct grpc_body body = { .packed_bytes = &proxy.packed_bytes };
	const char *fault = NULL;

	while (input.len > 0 && !fault)
		fault = grpc_relay(&body, &mask, fuzz_take_piece(&input), out);

	bool is_whole = !fault && grpc_is_between_messages(&body);

	grpc_body_free(&body);
	require(proxy.packed_bytes == 0);
	return is_whole;
}

/* A second pass would change what still held the secret. */
static void try_messages(struct bytes input)
{
	auto_buf struct buf once = { 0 }, twice = { 0 };

	if (relay_messages(input, &once))
		require(relay_messages(buf_bytes(&once), &twice) && buf_equal(&once, &twice));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct bytes input = { (const char *)data, size };
	struct error err;

	if (proxy.rules.len == 0)
		require(net_rules_add(&proxy.rules, RULE_ALLOW, "a", &err) == 0 &&
		        mask_add(&mask, "the-real", "STAND_IN") == 0);
	try_connection(input, true);
	try_connection(input, false);
	try_messages(input);
	return 0;
}
