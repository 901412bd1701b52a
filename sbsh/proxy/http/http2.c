#include "proxy/http/http2.h"

#include <sys/mman.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/secret/locked.h"
#include "base/text.h"

#define READS_MAX 8
/* Past this many frames for a peer that does not read, nothing more is read from it. */
#define QUEUED_FRAMES_MAX (2UL * HTTP2_STREAMS_MAX + 64)
#define FRAME_BYTES (16UL * 1024)
#define FRAME_BUFFER_BYTES (FRAME_BYTES + 4096)
#define FIELD_OVERHEAD_BYTES 32 /* As RFC 9113 counts the size of a head. */

static struct http2_stream *stream_of(nghttp2_session *session, int32_t id)
{
	return nghttp2_session_get_stream_user_data(session, id);
}

static void give_up(struct http2 *http2, uint32_t error_code, const char *fault)
{
	http2->fault = http2->fault ?: fault;
	(void)nghttp2_session_terminate_session(http2->session, error_code);
}

static int accept_stream(struct http2 *http2, int32_t id)
{
	struct proxy *proxy = http2->proxy;

	if (proxy->stream_count >= proxy->limits.connections) {
		report_notice(&proxy->reporter, "refused: more than %u HTTP/2 streams at once",
		              proxy->limits.connections);
		(void)nghttp2_submit_rst_stream(http2->session, 0, id, NGHTTP2_REFUSED_STREAM);
		return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
	}

	struct http2_stream *stream = http2_stream_new(http2);

	stream->id = id;
	return nghttp2_session_set_stream_user_data(http2->session, id, stream);
}

static int on_begin_fields(nghttp2_session *session, const nghttp2_frame *frame, void *http2)
{
	struct http2_stream *stream = stream_of(session, frame->hd.stream_id);

	if (stream)
		stream->field_bytes = stream->interim.len;
	else if (frame->hd.type == NGHTTP2_HEADERS && frame->headers.cat == NGHTTP2_HCAT_REQUEST)
		return accept_stream(http2, frame->hd.stream_id);
	return 0;
}

/* The library has checked both, and ends each with a NUL. */
static int on_field(nghttp2_session *session, const nghttp2_frame *frame, const uint8_t *name,
                    size_t name_len, const uint8_t *value, size_t value_len, uint8_t flags,
                    void *http2)
{
	struct http2_stream *stream = stream_of(session, frame->hd.stream_id);

	(void)flags, (void)http2;
	if (!stream || stream->released)
		return 0;
	stream->field_bytes += name_len + value_len + FIELD_OVERHEAD_BYTES;
	if (stream->field_bytes > HTTP_HEAD_BYTES_MAX) {
		stream->too_large = true;
		stream->fault = stream->has_head ? "its trailers are larger than 64 KiB"
		                                 : "its head is larger than 64 KiB";
		http2_reset(stream, NGHTTP2_PROTOCOL_ERROR);
		return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
	}
	http_fields_add(stream->has_head ? &stream->trailers : &stream->head, (const char *)name,
	                (const char *)value);
	return 0;
}

static void end_fields(struct http2_stream *stream)
{
	struct http_fields fields = http_fields_of(&stream->head);
	struct http_field first;

	if (!http_next_field(&fields, &first) || !streq(first.name, ":status") ||
	    first.value[0] != '1') {
		stream->has_head = true;
		return;
	}
	buf_add_wiping(&stream->interim, stream->head.data, stream->head.len);
	http_fields_add(&stream->interim, "", "");
	buf_wipe(&stream->head);
}

static int on_frame(nghttp2_session *session, const nghttp2_frame *frame, void *pointer)
{
	struct http2_stream *stream = stream_of(session, frame->hd.stream_id);
	struct http2 *http2 = pointer;

	http2->greeted |= frame->hd.type == NGHTTP2_SETTINGS;
	if (!stream || (frame->hd.type != NGHTTP2_HEADERS && frame->hd.type != NGHTTP2_DATA))
		return 0;
	if (frame->hd.type == NGHTTP2_HEADERS && !stream->has_head)
		end_fields(stream);
	stream->ended |= frame->hd.flags & NGHTTP2_FLAG_END_STREAM;
	return 0;
}

static int on_invalid_frame(nghttp2_session *session, const nghttp2_frame *frame, int error,
                            void *http2)
{
	struct http2_stream *stream = stream_of(session, frame->hd.stream_id);

	(void)http2;
	if (stream && !stream->fault && !stream->ended)
		stream->fault = nghttp2_strerror(error);
	return 0;
}

static int on_data(nghttp2_session *session, uint8_t flags, int32_t id, const uint8_t *data,
                   size_t len, void *http2)
{
	struct http2_stream *stream = stream_of(session, id);

	(void)flags, (void)http2;
	if (stream && !stream->released)
		queue_add(&stream->body, (struct bytes){ (const char *)data, len });
	/* So a stream that nobody reads holds up no other. */
	return nghttp2_session_consume_connection(session, len);
}

static void count_reset(struct http2 *http2)
{
	const uint64_t each_us = 1000000 / HTTP2_RESETS_PER_SECOND;
	uint64_t now = clock_us();

	http2->resets_until = MAX(http2->resets_until, now) + each_us;
	if (http2->resets_until - now > (HTTP2_RESETS_MAX - 1) * each_us)
		give_up(http2, NGHTTP2_ENHANCE_YOUR_CALM, "too many streams were reset");
}

static int on_stream_close(nghttp2_session *session, int32_t id, uint32_t error_code, void *pointer)
{
	struct http2_stream *stream = stream_of(session, id);
	struct http2 *http2 = pointer;

	if (http2->to_client && (!stream || stream->fault || !stream->released))
		count_reset(http2);
	if (!stream)
		return 0;
	stream->closed = true;
	stream->error_code = error_code;
	queue_free(&stream->out);
	if (stream->released)
		http2_stream_free(stream);
	return 0;
}

static int on_frame_sent(nghttp2_session *session, const nghttp2_frame *frame, void *pointer)
{
	struct http2_stream *stream = stream_of(session, frame->hd.stream_id);
	struct http2 *http2 = pointer;
	bool is_head = frame->hd.type == NGHTTP2_HEADERS;

	if (frame->hd.type == NGHTTP2_GOAWAY && frame->goaway.error_code && !http2->fault)
		http2->fault = nghttp2_http2_strerror(frame->goaway.error_code);
	if (!stream || (!is_head && frame->hd.type != NGHTTP2_DATA))
		return 0;
	if (is_head && frame->headers.cat == NGHTTP2_HCAT_REQUEST)
		http2_stream_opened(stream);
	if (!(frame->hd.flags & NGHTTP2_FLAG_END_STREAM))
		return 0;
	stream->out_state = HTTP2_OUT_DONE;
	/* The response is whole, so the rest of the request is of no use. */
	if (http2->to_client && !stream->ended)
		http2_reset(stream, NGHTTP2_NO_ERROR);
	return 0;
}

/* The library's buffers and tables hold secrets too. */
static void *allocate(size_t size, void *unused)
{
	(void)unused;
	return xmalloc(size);
}

static void *allocate_zeroed(size_t count, size_t size, void *unused)
{
	(void)unused;
	return xcalloc(count, size);
}

static void deallocate(void *memory, void *pointer)
{
	struct http2 *http2 = pointer;

	if (!memory || memory != http2->frame_buffer) {
		free_wiping(memory);
		return;
	}
	explicit_bzero(memory, FRAME_BUFFER_BYTES);
	(void)munmap(take_ptr(&http2->frame_buffer), FRAME_BUFFER_BYTES);
}

/*
 * Most connections send only small frames. In a mapping of its own, the rest of the library's
 * buffer for them takes no memory, as it would in a part of the heap that has been used before.
 */
static void *reallocate(void *memory, size_t size, void *pointer)
{
	struct http2 *http2 = pointer;

	if (!memory && !http2->session && !http2->frame_buffer && size > FRAME_BYTES &&
	    size <= FRAME_BUFFER_BYTES) {
		http2->frame_buffer = mmap(NULL, FRAME_BUFFER_BYTES, PROT_READ | PROT_WRITE,
		                           MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
		if (http2->frame_buffer == MAP_FAILED)
			out_of_memory();
		return http2->frame_buffer;
	}
	if (!memory || memory != http2->frame_buffer)
		return realloc_wiping(memory, size);

	void *moved = memcpy(xmalloc(size), memory, MIN(size, FRAME_BUFFER_BYTES));

	deallocate(memory, http2);
	return moved;
}

static nghttp2_session *session_new(struct http2 *http2)
{
	nghttp2_mem memory = { http2, allocate, deallocate, allocate_zeroed, reallocate };
	nghttp2_session_callbacks *callbacks;
	nghttp2_option *options;
	nghttp2_session *session;

	if (nghttp2_session_callbacks_new(&callbacks) < 0 || nghttp2_option_new(&options) < 0)
		out_of_memory();
	nghttp2_session_callbacks_set_on_begin_headers_callback(callbacks, on_begin_fields);
	nghttp2_session_callbacks_set_on_header_callback(callbacks, on_field);
	nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame);
	nghttp2_session_callbacks_set_on_invalid_frame_recv_callback(callbacks, on_invalid_frame);
	nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
	nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_stream_close);
	nghttp2_session_callbacks_set_on_frame_send_callback(callbacks, on_frame_sent);
	nghttp2_option_set_no_auto_window_update(options, 1);
	/* The library's own limit counts only some resets, and does not tell us. */
	nghttp2_option_set_stream_reset_rate_limit(options, 2UL * HTTP2_RESETS_MAX,
	                                           2UL * HTTP2_RESETS_PER_SECOND);
	nghttp2_option_set_no_closed_streams(options, 1);
	/* As in HTTP/1, spaces around a value are dropped. */
	nghttp2_option_set_no_rfc9113_leading_and_trailing_ws_validation(options, 1);
	/* The library overestimates a head, and what we send was bounded when it came. */
	nghttp2_option_set_max_send_header_block_length(options, 8 * HTTP_HEAD_BYTES_MAX);
	if ((http2->to_client ? nghttp2_session_server_new3 : nghttp2_session_client_new3)(
		    &session, callbacks, http2, options, &memory) < 0)
		out_of_memory();
	nghttp2_option_del(options);
	nghttp2_session_callbacks_del(callbacks);
	return session;
}

struct http2 *http2_new(struct proxy *proxy, struct stream *connection, bool to_client)
{
	const nghttp2_settings_entry settings[] = {
		{ NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, HTTP2_STREAMS_MAX },
		{ NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, HTTP2_WINDOW_BYTES },
		{ NGHTTP2_SETTINGS_MAX_HEADER_LIST_SIZE, HTTP_HEAD_BYTES_MAX },
		{ NGHTTP2_SETTINGS_ENABLE_PUSH, 0 },
	};
	struct http2 *http2 = xmalloc(sizeof(*http2));

	*http2 = (struct http2){ .proxy = proxy, .connection = connection, .to_client = to_client };
	TAILQ_INIT(&http2->streams);
	http2->session = session_new(http2);
	if (nghttp2_submit_settings(http2->session, 0, settings, ARRAY_LEN(settings) - to_client) <
	            0 ||
	    nghttp2_session_set_local_window_size(http2->session, 0, 0, INT32_MAX / 2) < 0)
		out_of_memory();
	return http2;
}

void http2_free(struct http2 *http2)
{
	if (!http2)
		return;
	nghttp2_session_del(http2->session);
	for (struct http2_stream *next, *stream = TAILQ_FIRST(&http2->streams); stream;
	     stream = next) {
		next = TAILQ_NEXT(stream, list);
		http2_stream_free(stream);
	}
	free(http2);
}

void http2_receive(struct http2 *http2)
{
	unsigned reads_max = proxy_is_roomy(http2->proxy) ? READS_MAX : 1;

	for (unsigned reads = 0; reads < reads_max && !http2_is_over(http2); reads++) {
		if (nghttp2_session_get_outbound_queue_size(http2->session) > QUEUED_FRAMES_MAX)
			return;

		struct bytes in = stream_peek(http2->connection);

		if (in.len == 0)
			return;

		ssize_t result =
			nghttp2_session_mem_recv(http2->session, (const uint8_t *)in.data, in.len);

		stream_consume(http2->connection, in.len);
		if (result < 0)
			give_up(http2, NGHTTP2_PROTOCOL_ERROR, nghttp2_strerror((int)result));
	}
}

void http2_send(struct http2 *http2)
{
	size_t room = proxy_is_roomy(http2->proxy) ? PROXY_ROOMY_QUEUE_BYTES : 4096;

	/* The last frame, which says what went wrong, waits for nothing. */
	while (stream_queued(http2->connection) < room || http2->fault) {
		const uint8_t *frame;
		ssize_t len = nghttp2_session_mem_send(http2->session, &frame);

		if (len < 0)
			http2->fault = http2->fault ?: nghttp2_strerror((int)len);
		if (len <= 0)
			return;
		stream_write(http2->connection, frame, (size_t)len);
		http2->connection->changes++;
	}
}

bool http2_is_over(const struct http2 *http2)
{
	return http2->fault || http2->connection->ended ||
	       (!nghttp2_session_want_read(http2->session) &&
	        !nghttp2_session_want_write(http2->session));
}

size_t http2_capacity(const struct http2 *http2)
{
	uint32_t theirs = nghttp2_session_get_remote_settings(
		http2->session, NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS);

	if (http2_is_over(http2) || http2->connection->unwritable ||
	    !nghttp2_session_check_request_allowed(http2->session))
		return 0;
	/* A server that takes none for now is waited for. */
	return MAX(1, MIN(theirs, HTTP2_STREAMS_MAX));
}

void http2_finish(struct http2 *http2)
{
	(void)nghttp2_session_terminate_session(http2->session, NGHTTP2_NO_ERROR);
	http2_send(http2);
}
