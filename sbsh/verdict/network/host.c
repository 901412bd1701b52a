#include "verdict/network/host.h"

#include <arpa/inet.h>
#include <ctype.h>

#include "base/text.h"

#define LABEL_BYTES_MAX 63

static bool parse_port(const char *text, size_t len, uint16_t *ret_port)
{
	unsigned port = 0;

	for (size_t i = 0; i < len; i++) {
		if (!isdigit((unsigned char)text[i]) || i >= 5)
			return false;
		port = port * 10 + (unsigned)(text[i] - '0');
	}
	*ret_port = (uint16_t)port;
	return port > 0 && port <= UINT16_MAX;
}

static bool is_name(const char *host)
{
	struct in_addr number;

	/* A resolver would read 2130706433 and 0x7f.1 as addresses. */
	if (inet_aton(host, &number))
		return false;
	for (;;) {
		size_t len = strspn(host, "abcdefghijklmnopqrstuvwxyz0123456789-_");

		if (len == 0 || len > LABEL_BYTES_MAX)
			return false;
		if (host[len] != '.')
			return !host[len] && strspn(host, "0123456789") < len;
		host += len + 1;
	}
}

static bool copy_lower(const char *text, size_t len, char *host)
{
	if (len > HOST_BYTES_MAX || memchr(text, '\0', len))
		return false;
	for (size_t i = 0; i < len; i++)
		host[i] = (char)tolower((unsigned char)text[i]);
	host[len] = '\0';
	return true;
}

static bool parse_host(const char *text, size_t len, char *host)
{
	struct in6_addr address;

	if (len > 2 && text[0] == '[' && text[len - 1] == ']')
		return copy_lower(text + 1, len - 2, host) &&
		       inet_pton(AF_INET6, host, &address) == 1 &&
		       inet_ntop(AF_INET6, &address, host, HOST_BYTES_MAX);
	if (len > 0 && text[len - 1] == '.')
		len--;
	return copy_lower(text, len, host) &&
	       (inet_pton(AF_INET, host, &address) == 1 || is_name(host));
}

bool authority_parse(const char *text, size_t len, struct authority *ret_authority)
{
	const char *colon = len && text[len - 1] != ']' ? memrchr(text, ':', len) : NULL;
	size_t host_len = colon ? (size_t)(colon - text) : len;
	struct authority authority = { 0 };

	if (!parse_host(text, host_len, authority.host))
		return false;
	if (colon && !parse_port(colon + 1, len - host_len - 1, &authority.port))
		return false;
	*ret_authority = authority;
	return true;
}

bool host_address(const char *host, struct in6_addr *ret_address)
{
	struct in6_addr address = { .s6_addr = { [10] = 0xff, 0xff } };

	if (inet_pton(AF_INET, host, &address.s6_addr[12]) != 1 &&
	    inet_pton(AF_INET6, host, &address) != 1)
		return false;
	*ret_address = address;
	return true;
}

bool host_is_address(const char *host)
{
	struct in6_addr address;

	return host_address(host, &address);
}

const char *host_unaliased(const char *host)
{
	return streq(host, "127.0.0.1") || streq(host, "::1") ? LOCALHOST : host;
}

bool host_covers(const char *pattern, const char *host)
{
	if (pattern[0] != '*')
		return streq(pattern, host);

	size_t len = strlen(host);
	size_t suffix_len = strlen(pattern + 1);

	return len > suffix_len && streq(host + len - suffix_len, pattern + 1) &&
	       !streq(host, LOCALHOST) && !host_is_address(host);
}

struct block {
	uint8_t prefix[16];
	unsigned bits;
};

static bool in_block(const uint8_t *bytes, const struct block *block)
{
	size_t whole = block->bits / 8;
	unsigned rest = block->bits % 8;

	return memcmp(bytes, block->prefix, whole) == 0 &&
	       (!rest || (bytes[whole] ^ block->prefix[whole]) >> (8 - rest) == 0);
}

bool address_in_range(const struct in6_addr *address, const struct in6_addr *start,
                      unsigned free_bits)
{
	struct block block = { .bits = 128 - free_bits };

	memcpy(block.prefix, start->s6_addr, sizeof(block.prefix));
	return in_block(address->s6_addr, &block);
}

static bool in_any_block(const uint8_t *bytes, const struct block *blocks, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (in_block(bytes, &blocks[i]))
			return true;
	return false;
}

static bool ipv4_is_public(const uint8_t *bytes)
{
	static const struct block closed[] = {
		{ { 0 }, 8 },
		{ { 10 }, 8 },
		{ { 100, 64 }, 10 }, /* Shared by a provider's customers. */
		{ { 127 }, 8 },
		{ { 168, 63, 129, 16 }, 32 }, /* Azure's service for its own machines. */
		{ { 169, 254 }, 16 },
		{ { 172, 16 }, 12 },
		{ { 192, 0, 0 }, 24 },
		{ { 192, 168 }, 16 },
		{ { 198, 18 }, 15 },
		{ { 224 }, 3 }, /* Multicast, reserved and broadcast. */
	};

	return !in_any_block(bytes, closed, ARRAY_LEN(closed));
}

bool address_is_loopback(const struct in6_addr *address)
{
	return IN6_IS_ADDR_LOOPBACK(address) ||
	       (IN6_IS_ADDR_V4MAPPED(address) && address->s6_addr[12] == 127);
}

bool address_is_public(const struct in6_addr *address)
{
	static const struct block nat64 = { { 0x00, 0x64, 0xff, 0x9b }, 96 };
	static const struct block six_to_four = { { 0x20, 0x02 }, 16 };
	static const struct block teredo = { { 0x20, 0x01, 0x00, 0x00 }, 32 };
	static const struct block global = { { 0x20 }, 3 };
	const uint8_t *bytes = address->s6_addr;

	if (IN6_IS_ADDR_V4MAPPED(address) || in_block(bytes, &nat64))
		return ipv4_is_public(bytes + 12);
	if (in_block(bytes, &six_to_four))
		return ipv4_is_public(bytes + 2);
	return in_block(bytes, &global) && !in_block(bytes, &teredo);
}
