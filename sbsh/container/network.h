/* The container's side of the way to approved services. Its network stays loopback alone. */
#pragma once

#include "container/container.h"

/*
 * If the spec has a proxy_fd: makes the sockets that the proxy serves, passes them out, and lays
 * out the resolver's and the TLS libraries' files. Call it as image_lay_out() is called, after it.
 */
int network_lay_out(const struct container_spec *spec, struct error *err);

/* Appends what the proxy and its container read when they start, as fingerprint_take() does. */
int network_fingerprint(const struct network_profile *network, struct buf *out);
