/* One request and its response: exchange.c decides and records, relay.c moves the bytes. */
#pragma once

#include "proxy/link.h"
#include "proxy/websocket.h"

struct exchange {
	struct http_message request;
	struct http_message response;
	struct route route;
	struct capture sent;
	struct capture received;
	struct mask_stream masking;
	struct websocket outward;
	struct websocket inward;
	struct strv secrets; /* The names of those that were sent. */
	uint64_t ticket;
	uint64_t started_us;
	unsigned status; /* Of the response that the client has begun to get, or 0. */
	bool allowed;
	bool guarded; /* The host may have been sent a secret. */
	bool reused;  /* The connection to the server has served a request before. */
	bool heard;   /* The server has sent something. */
	bool last;    /* The client's connection closes after the response. */
};

/* The step of a link between requests. */
extern const struct step exchange_awaiting;

/* Tells the supervisor what is about to be let out, should the proxy not live to record it. */
void exchange_announce(struct link *link);
/* Records the link's exchange, if it has one, and frees it. why is "" if all went well. */
void exchange_close(struct link *link, const char *why);
/* Ends the exchange and the link: with a response of our own, if none has begun. */
void exchange_fail(struct link *link, unsigned status, const char *why);

/* Sends the request on, once the link has a server. */
void relay_start(struct link *link);
