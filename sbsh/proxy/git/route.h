/* What the head of a request means to a git server. Nothing here touches the system. */
#pragma once

#include "proxy/route.h"

/*
 * These two return as route_request() does. The first is asked before the network's rules, since it
 * has the better explanation. The second sets route->is_push where the body has to be read.
 */
int git_route_check_graphql(const struct net_rules *rules, const struct http_message *request,
                            const struct route *route, struct error *err);
int git_route_check_push(const struct net_rules *rules, const struct http_message *request,
                         struct route *route, struct error *err);

/* The repository of a route with is_push, as struct push_target has it. The caller frees it. */
char *git_route_repository(const struct route *route);

/* Whether the request comes from a git client and has no credentials of its own. */
bool git_route_lacks_login(const struct http_message *request, const struct route *route);

/*
 * Appends the value of a Link header. GitHub's links to further pages name the repository by its
 * number, which the `github` key does not open, so they get the name that the request had.
 */
void git_route_add_links(const struct route *route, const char *links, struct buf *out);
