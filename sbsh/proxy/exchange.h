/*
 * One request and its response, whatever protocol each side speaks. exchange.c decides and records,
 * and relay.c moves the bytes.
 *
 * The client's side calls exchange_new(), reads the request's head, and calls exchange_begin().
 * Then it calls exchange_advance() on each turn of the connection. Any of these but the first may
 * close the exchange, which tells both sides through release().
 */
#pragma once

#include "proxy/approval.h"
#include "proxy/client_connection.h"
#include "proxy/git/push.h"
#include "proxy/http/grpc.h"
#include "proxy/http/rewrite.h"
#include "proxy/http/websocket.h"

enum exchange_phase {
	EXCHANGE_IN_HEAD,
	EXCHANGE_AWAITING_APPROVAL,
	EXCHANGE_READING_PUSH,
	EXCHANGE_CONNECTING,
	EXCHANGE_RELAYING,
	EXCHANGE_UPGRADED, /* To a WebSocket. */
};

enum ending {
	ENDED_WHOLE,
	ENDED_CUT,
	/* The body ran until the connection closed, and TLS did not confirm that it was the end. */
	ENDED_UNCONFIRMED,
};

struct exchange;

/* How an exchange talks to its client or its server, in one protocol. */
struct side_ops {
	/* Feeds the next piece to the message that this side sends. False if none has come. */
	bool (*read)(struct exchange *exchange);
	bool (*has_room)(const struct exchange *exchange);
	/* Whether something that was sent has not yet left the proxy. Only for servers. */
	bool (*is_sending)(const struct exchange *exchange);
	/* A response may have interim heads. The other two follow only if has_body is set. */
	void (*send_head)(struct exchange *exchange, struct http_fields headers);
	void (*send_body)(struct exchange *exchange, struct bytes piece);
	void (*send_end)(struct exchange *exchange, struct http_fields trailers);
	void (*release)(struct exchange *exchange, enum ending ending);
};

struct side {
	const struct side_ops *ops;
	bool chunked; /* Of what HTTP/1 sends. */
	struct http2_stream *stream;
};

struct exchange {
	TAILQ_ENTRY(exchange) list;
	struct client_connection *connection;
	enum exchange_phase phase;
	uint64_t deadline;
	struct side client;
	struct side service;   /* Without ops until the request is sent. */
	struct server *server; /* The connection that it uses or waits for, or NULL. */
	struct http_message request;
	struct http_message response;
	struct route route;
	struct approval_wait approval;
	char *refusal;     /* What the rules have said, while it awaits approval. */
	struct push *push; /* In EXCHANGE_READING_PUSH. */
	/* All of the body that has been read, for as long as the request may have to be sent anew.
	 */
	struct buf body_start;
	struct capture sent;
	struct capture received;
	struct mask_stream masking;
	struct grpc_body messages; /* Of a guarded response that has them. */
	const char *fault;         /* Why the response's body cannot be passed on, or NULL. */
	struct websocket outward;
	struct websocket inward;
	struct strv secrets; /* The names of those that were sent. */
	uint64_t request_id;
	uint64_t started_us;
	unsigned status; /* The status that the client has been sent, or 0. */
	unsigned attempts;
	bool allowed;
	bool grpc;
	bool guarded;     /* The host may have been sent a secret. */
	bool reused;      /* The connection to the server has served a request before. */
	bool replayable;  /* The body so far is all in body_start. */
	bool unprocessed; /* Set by the server's side: the server says that it did nothing. */
	bool bad_http2;   /* Likewise: one end has found that the other broke that protocol. */
	bool abandoned;   /* Set by the client's side: nobody waits for the response. */
};

NEVER_NULL struct exchange *exchange_new(struct client_connection *connection,
                                         const struct side_ops *client);
/* Decides on the request, whose head is whole or malformed. */
void exchange_begin(struct exchange *exchange);
void exchange_advance(struct exchange *exchange);

/* Tells the supervisor what is about to be let out, should the proxy not live to record it. */
void exchange_announce(struct exchange *exchange);
/* Leaves the server, and sends the request to another. */
void exchange_retry(struct exchange *exchange);
/* Records the exchange and frees it. why is "" if all went well. */
void exchange_close(struct exchange *exchange, enum ending ending, const char *why);
/* Says why on the command's standard error, responds if no response has begun, and closes it. */
void exchange_fail(struct exchange *exchange, unsigned status, const char *why);
/* The same before any server has been asked, with a body that the client's own protocol needs. */
void exchange_answer(struct exchange *exchange, unsigned status, const char *type,
                     struct bytes body, const char *why);

/* Prepares to read the request's body. */
void relay_init(struct exchange *exchange);
/* Sends the request, once the server is ready. */
void relay_start(struct exchange *exchange);
void relay_advance(struct exchange *exchange);
