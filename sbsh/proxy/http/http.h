/*
 * One HTTP message. For HTTP/1, which llhttp reads: feed it until it leaves HTTP_IN_HEAD, look at
 * the head, call http_begin_body(), and feed it until it leaves HTTP_IN_BODY. HTTP/2 comes in
 * parts, which go in by http_put_*().
 */
#pragma once

#include <llhttp.h>

#include "base/pack.h"

#define HTTP_HEAD_BYTES_MAX (64UL * 1024)
#define HTTP_METHOD_BYTES_MAX 64

enum http_version {
	HTTP_1_1,
	HTTP_1_0,
	HTTP_2,
};

enum http_phase {
	HTTP_IN_HEAD,
	HTTP_AT_BODY,
	HTTP_IN_BODY,
	HTTP_WHOLE,
	HTTP_MALFORMED,
};

typedef void http_body_fn(void *owner, const char *data, size_t len);

struct http_message {
	llhttp_t parser;
	enum http_phase phase;
	const char *fault; /* Why the message is malformed, or NULL. */
	bool too_large;    /* The fault is the size of the head. */
	bool cut;          /* The fault is that its connection ended. */
	bool unconfirmed; /* The connection's end completed it, but TLS did not confirm that end. */
	bool started;
	enum {
		HTTP_IN_METHOD,
		HTTP_IN_TARGET,
		HTTP_PAST_TARGET
	} line;
	char method[HTTP_METHOD_BYTES_MAX + 1];
	struct buf subject; /* A request's target, or a response's reason. */
	struct buf fields;  /* Names and values, each with its NUL. */
	size_t trailers_at;
	size_t head_bytes;
	char last_byte;
	/* Known with the head. */
	enum http_version version;
	unsigned status;
	bool chunked; /* For HTTP/2, whether HTTP/1.1 would need chunks for a body. */
	bool keep_alive;
	bool upgrade;
	/* From http_begin_body() on. */
	bool has_body;
	http_body_fn *on_body;
	void *owner;
};

struct http_field {
	const char *name;
	const char *value;
};

struct http_fields {
	const char *next;
	const char *end;
};

/* The message must not move afterwards. */
void http_init(struct http_message *message, llhttp_type_t type);
void http_free(struct http_message *message);
/* Resets the message for reuse. */
void http_reset(struct http_message *message);

/* Returns how many bytes it took. It stops after the head and after the message. */
size_t http_feed(struct http_message *message, const char *data, size_t len);
/* none is for a response that has no body whatever its fields say. */
void http_begin_body(struct http_message *message, bool none, http_body_fn *on_body, void *owner);
/* The connection has ended in good order, which completes only a body without a length. */
void http_feed_end(struct http_message *message);
/* The fault must outlast the message. The second is for a connection that has ended otherwise. */
void http_reject(struct http_message *message, const char *fault);
void http_cut(struct http_message *message, const char *fault);

/* Each rejects the message for what HTTP/1.1 could not carry. Fields after the head are trailers.
 */
void http_put_request_line(struct http_message *message, const char *method, const char *target);
void http_put_field(struct http_message *message, const char *name, const char *value);
void http_put_head_end(struct http_message *message, bool has_body);

const char *http_method(const struct http_message *message);
struct http_fields http_headers(const struct http_message *message);
struct http_fields http_trailers(const struct http_message *message);
bool http_next_field(struct http_fields *fields, struct http_field *ret_field);
size_t http_header_count(const struct http_message *message, const char *name);
/* The value of the first header of that name, or NULL. */
const char *http_header(const struct http_message *message, const char *name);
/* Whether a header of that name has token in its comma-separated list. */
bool http_header_lists(const struct http_message *message, const char *name, const char *token);
/* Whether name is one of names, which end in NULL. */
bool http_name_in(const char *name, const char *const *names);

/* A list of fields, as a message keeps it: names and values, each with its NUL. */
void http_fields_add(struct buf *list, const char *name, const char *value);
struct http_fields http_fields_of(const struct buf *list);
