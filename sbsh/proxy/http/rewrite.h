/*
 * Chooses the fields with which a message goes on, in the form of http_fields_add(). Those that
 * concern one connection are left to its protocol. Nothing here touches the system.
 */
#pragma once

#include "proxy/route.h"
#include "proxy/vault.h"

struct rewriting {
	const struct route *route;
	const struct vault *vault; /* NULL leaves the placeholders as they are. */
	bool guarded;              /* The response will be searched for secrets. */
};

/* Adds the names of the secrets that it put in to used. */
void rewrite_request(const struct http_message *request, const struct rewriting *how,
                     struct buf *out, struct strv *used);
void rewrite_response(const struct http_message *response, const struct route *route, bool guarded,
                      struct buf *out);
void rewrite_trailers(const struct http_message *message, struct buf *out);
