#include "verdict/network/netmap.h"

#include <arpa/inet.h>

#include "base/text.h"

#define FIRST_NAME_ADDRESS 0x7f800001U

/* 0 for a deny rule, and for an IPv6 address, which only a name can lead to. */
static uint32_t rule_address(const struct net_rules *rules, size_t index)
{
	const struct net_rule *rule = &rules->items[index];
	struct in_addr address;

	if (rule->effect != RULE_ALLOW || strchr(rule->host, ':'))
		return 0;
	if (streq(rule->host, LOCALHOST))
		return INADDR_LOOPBACK;
	if (inet_pton(AF_INET, rule->host, &address) == 1)
		return ntohl(address.s_addr);
	return FIRST_NAME_ADDRESS + (uint32_t)index;
}

uint32_t net_map_address(const struct net_rules *rules, const char *host)
{
	const char *narrowest = NULL;
	uint32_t address = 0;

	host = host_unaliased(host);
	for (size_t i = 0; i < rules->len; i++) {
		const struct net_rule *rule = &rules->items[i];

		if (rule->effect != RULE_ALLOW || !host_covers(rule->host, host))
			continue;
		if (!narrowest || !host_covers(rule->host, narrowest)) {
			narrowest = rule->host;
			address = rule_address(rules, i);
		}
	}
	return net_rules_denial(rules, host, 0) ? 0 : address;
}

const char *net_map_host(const struct net_rules *rules, uint32_t address)
{
	for (size_t i = 0; address && i < rules->len; i++)
		if (rule_address(rules, i) == address)
			return rules->items[i].host;
	return address == NET_GRANTED_ADDRESS ? "*" : NULL;
}

static void add_endpoint(struct endpoints *list, uint32_t address, uint16_t port)
{
	for (size_t i = 0; i < list->len; i++)
		if (list->items[i].address == address && list->items[i].port == port)
			return;
	list->items = xreallocarray(list->items, list->len + 1, sizeof(*list->items));
	list->items[list->len++] = (struct endpoint){ address, port };
}

/* A host has the ports of its own rules and of every pattern that covers it. */
static void add_ports(const struct net_rules *rules, const char *host, uint32_t address,
                      struct endpoints *list)
{
	for (size_t i = 0; i < rules->len; i++) {
		const struct net_rule *rule = &rules->items[i];
		const uint16_t ports[] = { rule->port ?: PORT_HTTPS, rule->port ?: PORT_HTTP };

		if (rule->effect != RULE_ALLOW || !host_covers(rule->host, host))
			continue;
		for (size_t j = 0; j < ARRAY_LEN(ports); j++)
			if (!(rule->tunnel ? net_rules_tunnel_denial
			                   : net_rules_denial)(rules, host, ports[j]))
				add_endpoint(list, address, ports[j]);
	}
}

int net_map_endpoints(const struct net_rules *rules, struct endpoints *ret_endpoints,
                      struct error *err)
{
	struct endpoints list = { 0 };

	for (size_t i = 0; i < rules->len; i++) {
		const char *host = rules->items[i].host;
		uint32_t address = rule_address(rules, i);

		if (address && address == net_map_address(rules, host))
			add_ports(rules, host, address, &list);
		if (list.len > NET_ENDPOINTS_MAX) {
			free(list.items);
			return error_msg(err,
			                 "network names more than %d pairs of host and port; "
			                 "use *.domain",
			                 NET_ENDPOINTS_MAX);
		}
	}
	*ret_endpoints = list;
	return 0;
}
