/* Where a request is going, and whether it may. Nothing here touches the system. */
#pragma once

#include "proxy/http/http.h"
#include "verdict/approval.h"
#include "verdict/network/netrule.h"

/* What is known of a connection before its requests. */
struct arrival {
	uint32_t address; /* The address that the client connected to; see verdict/network/netmap.h.
	                   */
	uint16_t port;
	bool tls;
	const char *server_name; /* From the handshake, or NULL. */
};

struct route {
	struct authority to;
	char address[INET6_ADDRSTRLEN]; /* What the host resolved to; "" until that is known. */
	const char *target; /* Borrowed from the request, in the form that is sent on. */
	const struct net_rule *rule;
	/* Set if the rules have refused it, and nothing else has: why, and any ask or deny. */
	enum approval_ground ground;
	const struct net_rule *stopped_by;
	bool websocket;
	bool is_push; /* Its refs have yet to be checked. */
};

/*
 * 0 if the request may go out; else the negated HTTP status of its refusal, with the reason in err.
 * Either way the route holds as much as could be made out, for the record.
 */
int route_request(const struct net_rules *rules, const struct arrival *arrival,
                  const struct http_message *request, struct route *route, struct error *err);

/* The checks that follow the rules, for a request that a person has approved. */
int route_check_rest(const struct net_rules *rules, const struct http_message *request,
                     struct route *route, struct error *err);

/* Appends host, or host:port if the port is not usual_port. */
void route_add_authority(struct buf *out, const struct authority *to, uint16_t usual_port);
/* The caller frees it. */
char *route_url(const struct route *route, bool tls);
/* Whether text names the host and port that the route has. */
bool route_agrees(const struct route *route, const char *text, size_t len);
