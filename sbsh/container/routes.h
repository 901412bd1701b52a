/* Addresses and routes within a container's network namespace. All of them end on its loopback. */
#pragma once

#include "verdict/network/netmap.h"

/*
 * Makes each endpoint's address local. Where the kernel has routing rules, it does so for every
 * IPv4 address, for TCP alone: a connection to any is then refused by a reset, which can be seen
 * and explained. Returns 0 or a negative errno.
 */
int routes_set_up(const struct endpoints *endpoints);
