/*
 * An HTTP/2 connection, with libnghttp2, to a client or to a server.
 *
 * http2_receive() only stores what comes in the streams, and http2_send() sends what they have
 * queued. Between the two, the owner works on the streams. A peer can send no more of a body than
 * its stream's window, which opens again as the owner takes the bytes.
 */
#pragma once

#include <nghttp2/nghttp2.h>

#include "proxy/http/http.h"
#include "proxy/proxy.h"
#include "proxy/queue.h"

#define HTTP2_STREAMS_MAX 512
#define HTTP2_RESETS_MAX 1000
#define HTTP2_RESETS_PER_SECOND 33

struct http2_stream {
	TAILQ_ENTRY(http2_stream) list;
	struct http2 *http2;
	int32_t id;
	struct exchange *exchange; /* For the owner. */
	/* What has come. The fields are lists as http_fields_add() makes them. */
	struct buf
		interim; /* Heads with a status of 1xx, each followed by a field without a name. */
	struct buf head;
	struct queue body;
	struct buf trailers;
	size_t field_bytes;
	bool has_head;
	bool ended;
	size_t window;
	size_t taken; /* Since the window last grew. */
	/* What is to go. */
	struct queue out;
	struct buf out_trailers;
	enum {
		HTTP2_OUT_OPEN,
		HTTP2_OUT_ENDING,
		HTTP2_OUT_FAILING,
		HTTP2_OUT_DONE
	} out_state;
	/* A stream is freed once it is both closed and released. */
	bool closed;
	bool released;
	uint32_t error_code; /* The code with which the stream was closed. */
	const char *fault; /* Why we reset the stream, if the peer broke the protocol or a limit. */
	bool too_large;    /* The fault is the size of its fields. */
};

struct http2 {
	struct proxy *proxy;
	struct stream *connection;
	nghttp2_session *session;
	void *frame_buffer; /* nghttp2's frame buffer, if it has a mapping of its own. */
	TAILQ_HEAD(, http2_stream) streams;
	bool to_client;
	bool greeted;          /* The peer's settings have come. */
	uint64_t resets_until; /* When the resets so far will have been forgiven. */
	uint64_t body_bytes_sent;
	const char *fault; /* Why we end the connection, or NULL. */
};

/* The connection must outlive the result. */
NEVER_NULL struct http2 *http2_new(struct proxy *proxy, struct stream *connection, bool to_client);
/* Tolerates NULL. */
void http2_free(struct http2 *http2);

void http2_receive(struct http2 *http2);
void http2_send(struct http2 *http2);
/* Whether nothing more will come. */
bool http2_is_over(const struct http2 *http2);
/* How many requests a server takes at once; 0 if it takes no more. */
size_t http2_capacity(const struct http2 *http2);
/* Says goodbye. */
void http2_finish(struct http2 *http2);

/* Fields begin with their pseudo-headers. Secret ones stay out of the compression's tables. */
NEVER_NULL struct http2_stream *http2_request(struct http2 *http2, struct http_fields fields,
                                              bool has_body, bool secret);
void http2_inform(struct http2_stream *stream, struct http_fields fields);
void http2_respond(struct http2_stream *stream, struct http_fields fields, bool has_body);
void http2_write(struct http2_stream *stream, struct bytes piece);
void http2_end(struct http2_stream *stream, struct http_fields trailers);
/* Resets the stream after sending its queued body. */
void http2_fail(struct http2_stream *stream);
/* Resets the stream at once. */
void http2_reset(struct http2_stream *stream, uint32_t error_code);

/* Drops that much of what queue_peek() gave of the body. */
void http2_consume(struct http2_stream *stream, size_t len);
/* The owner is done with the stream. Queued data is still sent. */
void http2_release(struct http2_stream *stream);

/* Between http2.c and http2_stream.c. */
NEVER_NULL struct http2_stream *http2_stream_new(struct http2 *http2);
void http2_stream_free(struct http2_stream *stream);
/* The request has gone out. */
void http2_stream_opened(struct http2_stream *stream);

/* With which every stream starts. */
#define HTTP2_WINDOW_BYTES (32UL * 1024)
