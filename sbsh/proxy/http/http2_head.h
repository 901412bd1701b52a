/* Between messages and the fields of HTTP/2. Nothing here touches the system. */
#pragma once

#include "proxy/route.h"

/*
 * Makes fields, up to one without a name, the head of a new message, and returns what follows. The
 * message then holds nothing that HTTP/1.1 would read otherwise, or it is malformed.
 */
struct http_fields http2_read_head(struct http_message *message, struct http_fields fields,
                                   bool has_body);
/* Completes the message. */
void http2_read_trailers(struct http_message *message, struct http_fields fields);

/* Each appends the pseudo-headers, and then the headers. */
void http2_add_request(struct buf *out, const struct http_message *request,
                       const struct route *route, bool tls, struct http_fields headers);
void http2_add_response(struct buf *out, unsigned status, struct http_fields headers);
