/* An exchange that has become a WebSocket. Both of its sides are HTTP/1.1. */
#pragma once

#include "proxy/exchange.h"

void upgrade_advance(struct exchange *exchange);
