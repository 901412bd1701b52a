/* The container's side of the way to approved services. Its network stays loopback alone. */
#pragma once

#include "container/container.h"

/*
 * If the spec has a door: makes the sockets that the proxy serves, passes them out, and lays out
 * the resolver's and the TLS libraries' files. Call it as image_lay_out() is called, after it.
 */
int network_lay_out(const struct container_spec *spec, struct error *err);
/* Its last step: puts our roots over the image's, for programs started without the variables. */
int network_cover_roots(struct error *err);

/* Adds NAME=value for each variable by which some library finds the certificates to trust. */
void network_add_variables(struct strv *env);

/* Appends what the proxy and its container read when they start, as witness_take() does. */
int network_witness(const struct network_profile *network, struct buf *out);
