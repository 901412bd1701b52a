/*
 * Serves the container's DNS socket. A name outside the rules waits for the supervisor to say
 * whether a person has granted it since the container was made.
 */
#pragma once

#include "proxy/proxy.h"

/* Takes one query from the socket, and says whether there was one. */
bool dns_server_take_query(struct proxy *proxy, int fd);
/* Refuses the queries that still wait. Call it before the socket is closed. */
void dns_server_finish(struct proxy *proxy);
