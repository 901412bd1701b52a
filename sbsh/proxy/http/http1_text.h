/* Writes the heads of HTTP/1, with the framing and the fields that concern the connection. */
#pragma once

#include "proxy/route.h"

/* proxy_login is NULL unless the request goes, as plain HTTP, to a further proxy. */
void http1_add_request(struct buf *out, const struct http_message *request,
                       const struct route *route, struct http_fields headers,
                       const char *proxy_login);
/* connection is the value of the Connection header, or NULL for none. */
void http1_add_response(struct buf *out, const struct http_message *response,
                        struct http_fields headers, const char *connection);
void http1_add_last_chunk(struct buf *out, struct http_fields trailers);
/* The request for a tunnel through a further proxy. */
void http1_add_connect(struct buf *out, const struct authority *to, const char *proxy_login);
