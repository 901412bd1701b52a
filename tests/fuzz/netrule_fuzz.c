/* Lines as network rules, then each as a host and as a target. */
#include "base/text.h"
#include "fuzz.h"
#include "verdict/network/netmap.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	auto_free char *text = xstrndup((const char *)data, size < 1024 ? size : 1024);
	auto_net_rules struct net_rules rules = { 0 };
	struct endpoints endpoints;
	struct error err;

	for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
		(void)net_rules_add(&rules, *line == '!' ? RULE_DENY : RULE_ALLOW,
		                    line + (*line == '!'), &err);
		for (size_t i = 0; i < rules.len; i++) {
			const char *host = rules.items[i].host;

			if (net_rule_for_request(&rules, host, PORT_HTTPS, "GET", line) &&
			    !net_rule_for_connection(&rules, host, PORT_HTTPS))
				abort();
		}
	}
	if (net_map_endpoints(&rules, &endpoints, &err) < 0)
		return 0;
	for (size_t i = 0; i < endpoints.len; i++)
		if (!net_map_host(&rules, endpoints.items[i].address))
			abort();
	free(endpoints.items);
	return 0;
}
