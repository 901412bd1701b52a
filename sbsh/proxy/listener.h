/* The sockets that were made inside the container and are served from here. */
#pragma once

#include "proxy/proxy.h"

/* Receives the container's listening sockets, and runs the event loop until it is stopped. */
int listeners_serve(struct proxy *proxy, struct error *err);
/* Serves what is still waiting in them, and closes them. */
void listeners_close(struct proxy *proxy);
