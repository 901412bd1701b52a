/* HTTP/2 as a side of an exchange. Each stream carries one exchange. */
#pragma once

#include "proxy/exchange.h"

/* Serves a connection whose client has begun with the preface. */
void http2_serve(struct client_connection *connection);

extern const struct side_ops http2_server_ops;
