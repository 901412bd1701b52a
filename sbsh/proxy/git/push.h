/* Holds a push back until its refs are known to be in the policy's `git_push`. */
#pragma once

struct exchange;
struct push;

/* Call it once the exchange is ready to read the request's body. */
void push_begin(struct exchange *exchange);
/* Moves the exchange on to EXCHANGE_CONNECTING, closes it, or waits for more of the body. */
void push_advance(struct exchange *exchange);
void push_free(struct push *push);
