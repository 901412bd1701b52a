/* Any packet gets a whole answer or none, and a refused name is a plain one. */
#include "base/text.h"
#include "fuzz.h"
#include "proxy/dns.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	auto_net_rules struct net_rules rules = { 0 };
	struct dns_answer answer;
	struct error err;

	if (net_rules_add(&rules, RULE_ALLOW, "*.a", &err) < 0)
		abort();
	dns_answer(&rules, data, size, &answer);
	if (answer.len > DNS_PACKET_MAX || host_covers("*.a", answer.refused) ||
	    answer.refused[strspn(answer.refused, "abcdefghijklmnopqrstuvwxyz0123456789-_.")])
		abort();
	return 0;
}
