/* Reaches an approved host: its addresses, a further proxy if there is one, and verified TLS. */
#pragma once

#include "proxy/proxy.h"

enum dial_kind {
	DIAL_HTTP,
	DIAL_HTTP2, /* Without TLS. */
	DIAL_TLS,   /* The host chooses between HTTP/2 and HTTP/1.1. */
	DIAL_TLS_HTTP1,
	DIAL_TUNNEL,
};

enum dial_stage {
	DIAL_RESOLVING,
	DIAL_CONNECTING,
	DIAL_ASKING_PROXY,
	DIAL_SHAKING_HANDS,
	DIAL_DONE,
	DIAL_FAILED,  /* The reason is in `fault`. */
	DIAL_REFUSED, /* Likewise, but the policy is the cause. */
};

struct dial {
	struct proxy *proxy;
	struct stream *stream;
	const struct waker *waker;
	struct authority to;
	enum dial_kind kind;
	enum dial_stage stage;
	struct lookup *lookup;
	struct addresses addresses;
	size_t tried;
	struct http_message reply; /* The upstream proxy's answer to CONNECT. */
	uint64_t deadline;
	uint64_t wake_at; /* When dial_advance() wants to be called even without news. */
	bool through_proxy;
	bool confidential; /* The connection is verified TLS, or stays on this machine. */
	struct error fault;
};

/* The connection is made in stream, which must be closed. Nothing goes out yet. */
NEVER_NULL struct dial *dial_new(struct proxy *proxy, const struct authority *to,
                                 enum dial_kind kind, struct stream *stream,
                                 const struct waker *waker);
/* Goes as far as it can without waiting. After a failure the stream is closed. */
enum dial_stage dial_advance(struct dial *dial);
/* Whether the upstream proxy reads the requests, rather than tunnelling them. */
bool dial_ends_at_proxy(const struct dial *dial);
/*
 * A deny of any method or path at the address that a finished dial has reached, or NULL. Behind a
 * further proxy that address is not known.
 */
const struct net_rule *dial_address_denial(const struct dial *dial,
                                           char ret_address[INET6_ADDRSTRLEN]);
/* Leaves the stream alone. Tolerates NULL. */
void dial_free(struct dial *dial);
