/*
 * Where approved hosts are to be found inside a container. Each host or *.domain of the rules has
 * an address in 127.128/16, while localhost and IPv4 addresses stand for themselves. The map
 * follows from the rules alone, so whoever makes the sockets and whoever serves them agree on it.
 *
 * Addresses are in host byte order.
 */
#pragma once

#include "verdict/network/netrule.h"

#define NET_DNS_ADDRESS 0x7f000035U
#define NET_DNS_TEXT "127.0.0.53"
#define NET_DNS_PORT 53
/* Shared by the names that are granted after the container was made. It stands for `*`. */
#define NET_GRANTED_ADDRESS 0x7f810001U
#define NET_ENDPOINTS_MAX 2000

struct endpoint {
	uint32_t address;
	uint16_t port;
};

struct endpoints {
	struct endpoint *items; /* The caller frees them. */
	size_t len;
};

/* The address of a host, or 0 if no port of it is approved. */
uint32_t net_map_address(const struct net_rules *rules, const char *host);
/* The host or pattern that an address stands for, or NULL. It is borrowed from the rules. */
const char *net_map_host(const struct net_rules *rules, uint32_t address);
/* Every address and port that needs a listening socket. Fails past NET_ENDPOINTS_MAX. */
int net_map_endpoints(const struct net_rules *rules, struct endpoints *ret_endpoints,
                      struct error *err);
