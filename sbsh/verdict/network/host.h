/* Host names and addresses as text, and which addresses are open to a name. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define HOST_BYTES_MAX 253
#define LOCALHOST "localhost"

/* One spelling of a host: lower case, no final dot, an IPv6 address without its brackets. */
struct authority {
	char host[HOST_BYTES_MAX + 1];
	uint16_t port; /* 0 if none was given. */
};

/* Reads NAME, a dotted IPv4 address or [IPV6], then an optional :PORT, and nothing else. */
bool authority_parse(const char *text, size_t len, struct authority *ret_authority);

/* Reads an address of either family; IPv4 comes out as ::ffff:a.b.c.d. False for a name. */
bool host_address(const char *host, struct in6_addr *ret_address);
bool host_is_address(const char *host);
/* LOCALHOST for 127.0.0.1 and ::1, else the host itself. */
const char *host_unaliased(const char *host);

/* Whether a host, *.domain or * takes in another host or pattern. No * takes in an address. */
bool host_covers(const char *pattern, const char *host);

/* Whether two addresses agree in all but their last free_bits. */
bool address_in_range(const struct in6_addr *address, const struct in6_addr *start,
                      unsigned free_bits);
bool address_is_loopback(const struct in6_addr *address);
/* False for private, loopback, link-local, multicast and reserved addresses. */
bool address_is_public(const struct in6_addr *address);
