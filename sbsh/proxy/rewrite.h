/*
 * Writes a message's fields out afresh, so that the next reader finds exactly what was checked.
 * Fields that concern one connection alone are replaced. Nothing here touches the system.
 */
#pragma once

#include "proxy/route.h"
#include "proxy/vault.h"

struct rewriting {
	const struct route *route;
	const struct vault *vault; /* NULL leaves the placeholders as they are. */
	bool guarded;              /* The response will be searched for secrets. */
	bool to_proxy;             /* It goes, as plain HTTP, to a further proxy. */
	const char *proxy_login;
};

/* Adds the names of the secrets that it put in to used. */
void rewrite_request(const struct http_message *request, const struct rewriting *how,
                     struct buf *out, struct strv *used);
/* connection is the value of the Connection header, or NULL for none. */
void rewrite_response(const struct http_message *response, bool guarded, const char *connection,
                      struct buf *out);
/* The end of a chunked body: the last chunk and the trailers. */
void rewrite_trailers(const struct http_message *message, struct buf *out);

void rewrite_add_proxy_login(struct buf *out, const char *login);
