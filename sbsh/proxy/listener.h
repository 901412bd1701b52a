/* The sockets that were made inside the container and are served from here. */
#pragma once

#include "proxy/proxy.h"

/* Takes them in through the door, and runs the event loop until something breaks it. */
int listeners_serve(struct proxy *proxy, struct error *err);
/* Serves what is still waiting in them, and closes them. */
void listeners_close(struct proxy *proxy);
