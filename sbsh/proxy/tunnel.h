/* A connection whose bytes are passed on unread, and only counted. */
#pragma once

#include "proxy/client_connection.h"

void tunnel_open(struct client_connection *connection, const struct net_rule *rule);
/* Records the connection's tunnel, if any, as cut short for this reason. */
void tunnel_close(struct client_connection *connection, const char *why);
