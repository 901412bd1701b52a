/* What the owner of an HTTP/2 stream does with it, and the stream's window. */
#include <string.h>
#include <sys/param.h>

#include "base/secret/locked.h"
#include "proxy/http/http2.h"

/* Windows grow while their bytes are taken, out of an amount that all streams share. */
#define SHARED_WINDOW_BYTES (8UL * 1024 * 1024)
#define SERVER_WINDOW_BYTES_MAX (4UL * 1024 * 1024)
#define CLIENT_WINDOW_BYTES_MAX (512UL * 1024) /* Small, since the client is on this machine. */
#define WINDOW_GROWTH 4
/* With its head, such a frame fills one TLS record. */
#define DATA_BYTES_MAX (SSL3_RT_MAX_PLAIN_LENGTH - 9UL)

struct http2_stream *http2_stream_new(struct http2 *http2)
{
	struct http2_stream *stream = xcalloc(1, sizeof(*stream));

	stream->http2 = http2;
	stream->window = HTTP2_WINDOW_BYTES;
	TAILQ_INSERT_TAIL(&http2->streams, stream, list);
	http2->proxy->stream_count += http2->to_client;
	return stream;
}

static void drop_input(struct http2_stream *stream)
{
	buf_wipe(&stream->interim);
	buf_wipe(&stream->head);
	queue_free(&stream->body);
	buf_wipe(&stream->trailers);
	stream->http2->proxy->window_bytes -= stream->window - HTTP2_WINDOW_BYTES;
	stream->window = HTTP2_WINDOW_BYTES;
}

void http2_stream_free(struct http2_stream *stream)
{
	struct http2 *http2 = stream->http2;

	drop_input(stream);
	queue_free(&stream->out);
	buf_wipe(&stream->out_trailers);
	TAILQ_REMOVE(&http2->streams, stream, list);
	http2->proxy->stream_count -= http2->to_client;
	free(stream);
}

void http2_release(struct http2_stream *stream)
{
	stream->exchange = NULL;
	stream->released = true;
	if (stream->closed)
		http2_stream_free(stream);
	else
		drop_input(stream);
}

static void grow_window(struct http2_stream *stream)
{
	struct http2 *http2 = stream->http2;
	size_t max = http2->to_client ? CLIENT_WINDOW_BYTES_MAX : SERVER_WINDOW_BYTES_MAX;
	size_t more = MIN(MIN(stream->window * WINDOW_GROWTH, max) - stream->window,
	                  (SHARED_WINDOW_BYTES - http2->proxy->window_bytes) / 4);

	stream->taken = 0;
	if (more < HTTP2_WINDOW_BYTES)
		return;
	stream->window += more;
	http2->proxy->window_bytes += more;
	(void)nghttp2_session_set_local_window_size(http2->session, 0, stream->id,
	                                            (int32_t)stream->window);
}

/*
 * A larger first window saves most responses a round trip. Idle streams leave half of the shared
 * budget to busy streams.
 */
void http2_stream_opened(struct http2_stream *stream)
{
	if (!stream->released && stream->http2->proxy->window_bytes < SHARED_WINDOW_BYTES / 2)
		grow_window(stream);
}

void http2_consume(struct http2_stream *stream, size_t len)
{
	queue_drop(&stream->body, len);
	if (stream->ended || stream->closed)
		return;
	(void)nghttp2_session_consume_stream(stream->http2->session, stream->id, len);
	stream->taken += len;
	/* If bytes are queued here, a larger window would not help. */
	if (stream->taken >= stream->window / 2 && stream->body.len == 0)
		grow_window(stream);
}

/* The list borrows the strings. The library copies them, with the names in lower case. */
static void list_fields(struct http_fields fields, uint8_t flags, struct buf *list)
{
	for (struct http_field field; http_next_field(&fields, &field);) {
		const nghttp2_nv item = { (uint8_t *)field.name, (uint8_t *)field.value,
			                  strlen(field.name), strlen(field.value), flags };

		buf_add(list, &item, sizeof(item));
	}
}

#define FIELDS_IN(list) (const nghttp2_nv *)(void *)(list).data, (list).len / sizeof(nghttp2_nv)

static bool send_trailers(struct http2_stream *stream)
{
	auto_buf struct buf list = { 0 };

	list_fields(http_fields_of(&stream->out_trailers), 0, &list);
	return list.len > 0 &&
	       nghttp2_submit_trailer(stream->http2->session, stream->id, FIELDS_IN(list)) == 0;
}

static ssize_t fill_frame(nghttp2_session *session, int32_t id, uint8_t *data, size_t max,
                          uint32_t *flags, nghttp2_data_source *source, void *http2)
{
	struct http2_stream *stream = source->ptr;
	size_t len = queue_take(&stream->out, data, MIN(max, DATA_BYTES_MAX));

	(void)session, (void)id, (void)http2;
	stream->http2->body_bytes_sent += len;
	if (stream->out.len == 0 && stream->out_state == HTTP2_OUT_ENDING) {
		*flags |= NGHTTP2_DATA_FLAG_EOF;
		if (send_trailers(stream))
			*flags |= NGHTTP2_DATA_FLAG_NO_END_STREAM;
	} else if (len == 0) {
		return stream->out_state == HTTP2_OUT_FAILING
		               ? NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE
		               : NGHTTP2_ERR_DEFERRED;
	}
	return (ssize_t)len;
}

struct http2_stream *http2_request(struct http2 *http2, struct http_fields fields, bool has_body,
                                   bool secret)
{
	struct http2_stream *stream = http2_stream_new(http2);
	const nghttp2_data_provider body = { .source.ptr = stream, .read_callback = fill_frame };
	auto_buf struct buf list = { 0 };

	list_fields(fields, secret ? NGHTTP2_NV_FLAG_NO_INDEX : 0, &list);
	stream->id = nghttp2_submit_request(http2->session, NULL, FIELDS_IN(list),
	                                    has_body ? &body : NULL, stream);
	if (stream->id < 0) {
		stream->closed = true;
		stream->error_code = NGHTTP2_REFUSED_STREAM;
	}
	return stream;
}

static bool is_open(const struct http2_stream *stream)
{
	return !stream->closed && !stream->fault;
}

void http2_inform(struct http2_stream *stream, struct http_fields fields)
{
	auto_buf struct buf list = { 0 };

	list_fields(fields, 0, &list);
	if (is_open(stream))
		(void)nghttp2_submit_headers(stream->http2->session, 0, stream->id, NULL,
		                             FIELDS_IN(list), NULL);
}

void http2_respond(struct http2_stream *stream, struct http_fields fields, bool has_body)
{
	const nghttp2_data_provider body = { .source.ptr = stream, .read_callback = fill_frame };
	auto_buf struct buf list = { 0 };

	list_fields(fields, 0, &list);
	if (is_open(stream) &&
	    nghttp2_submit_response(stream->http2->session, stream->id, FIELDS_IN(list),
	                            has_body ? &body : NULL) < 0)
		http2_reset(stream, NGHTTP2_INTERNAL_ERROR);
}

static void resume(struct http2_stream *stream)
{
	if (is_open(stream))
		(void)nghttp2_session_resume_data(stream->http2->session, stream->id);
}

void http2_write(struct http2_stream *stream, struct bytes piece)
{
	if (is_open(stream))
		queue_add(&stream->out, piece);
	resume(stream);
}

void http2_end(struct http2_stream *stream, struct http_fields trailers)
{
	for (struct http_field field; http_next_field(&trailers, &field);)
		http_fields_add(&stream->out_trailers, field.name, field.value);
	stream->out_state = HTTP2_OUT_ENDING;
	resume(stream);
}

void http2_fail(struct http2_stream *stream)
{
	stream->out_state = HTTP2_OUT_FAILING;
	resume(stream);
}

void http2_reset(struct http2_stream *stream, uint32_t error_code)
{
	queue_free(&stream->out);
	if (stream->out_state != HTTP2_OUT_DONE)
		stream->out_state = HTTP2_OUT_FAILING;
	if (!stream->closed)
		(void)nghttp2_submit_rst_stream(stream->http2->session, 0, stream->id, error_code);
}
