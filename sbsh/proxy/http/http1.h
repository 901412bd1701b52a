/* HTTP/1.1 and 1.0 as a side of an exchange. A connection carries one exchange at a time. */
#pragma once

#include "proxy/exchange.h"

/* The step of a connection between requests. */
extern const struct step http1_awaiting;

extern const struct side_ops http1_server_ops;
