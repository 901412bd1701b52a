/* Headers that front ends and frameworks take in place of a request's host, path or method. */
#pragma once

#include "proxy/route.h"

bool steering_is_header(const char *name);
/* Refuses a request that steers beyond the rules. Returns as route_request() does. */
int steering_check(const struct net_rules *rules, const struct http_message *request,
                   const struct route *route, struct error *err);
/* Whether a service may take such a header for the path or the method. */
bool steering_changes_route(const char *name);
