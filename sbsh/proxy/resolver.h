/* Looks names up as the host does, through NSS, without holding up the event loop. */
#pragma once

#include "proxy/stream.h"
#include "verdict/network/host.h"

#define ADDRESSES_MAX 16

struct addresses {
	struct in6_addr items[ADDRESSES_MAX]; /* IPv4 as ::ffff:a.b.c.d. */
	size_t len;
};

struct resolver {
	struct event *finished;
	struct lookup *lookups; /* Those under way. */
	size_t count;
};

void resolver_init(struct resolver *resolver, struct event_base *base);
void resolver_free(struct resolver *resolver);

/* The waker is called when it has finished, unless lookup_drop() comes first. */
NEVER_NULL struct lookup *lookup_start(struct resolver *resolver, const char *host,
                                       const struct waker *waker);
/* 0 with the addresses, EAI_INPROGRESS, or another code for gai_strerror(). */
int lookup_result(struct lookup *lookup, struct addresses *ret_addresses);
/* Tolerates NULL. */
void lookup_drop(struct lookup *lookup);

/* Whether the text of a hosts file gives this address for this name. */
bool hosts_file_has(const char *text, const char *host, const struct in6_addr *address);
