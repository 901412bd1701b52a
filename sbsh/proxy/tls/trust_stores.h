/* The certificates that a container trusts, in the form that each kind of client reads. */
#pragma once

#include "proxy/tls/ca.h"
#include "wire/network.h"

/* more_roots is the PEM text of `ca_file`. */
int trust_stores_send(struct channel *container, const struct ca *ca, const struct net_rules *rules,
                      const char *more_roots);
