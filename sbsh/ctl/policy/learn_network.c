#include "ctl/policy/learn_network.h"

#include "audit/read/entry.h"
#include "base/text.h"
#include "verdict/network/github.h"
#include "verdict/network/netmap.h"
#include "verdict/network/netrule_text.h"

#define STATUS_FORBIDDEN 403
#define PATH_BYTES_MAX 200
#define PLAIN_CHARS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-+./:@"
#define NOT_PLAIN "no plain rule is narrow enough"

struct refusal {
	struct authority to; /* Port 0 for a name that was only looked up. */
	const char *method;  /* These two are NULL unless it was a request. */
	const char *target;
};

/* The host's own services and its network's are for an administrator to open, unprompted. */
static bool is_private(const char *host)
{
	struct in6_addr address;

	return host_address(host, &address) ? !address_is_public(&address) : !strchr(host, '.');
}

/* SSH, MySQL, PostgreSQL, Redis, git's own protocol and MongoDB. */
static bool needs_tunnel(uint16_t port)
{
	static const uint16_t ports[] = { 22, 3306, 5432, 6379, 9418, 27017 };

	for (size_t i = 0; i < ARRAY_LEN(ports); i++)
		if (ports[i] == port)
			return true;
	return false;
}

static bool is_allowed(const struct net_rules *rules, const struct refusal *refusal)
{
	const struct authority *to = &refusal->to;

	if (refusal->method)
		return net_rule_for_request(rules, to->host, to->port, refusal->method,
		                            refusal->target);
	return to->port ? net_rule_for_connection(rules, to->host, to->port) != NULL
	                : net_map_address(rules, to->host) != 0;
}

static const char *objection(const struct net_rules *rules, const struct net_rules *denies,
                             const struct refusal *refusal)
{
	const struct authority *to = &refusal->to;

	if (refusal->method ? net_rules_request_denial(denies, to->host, to->port, refusal->method,
	                                               refusal->target)
	                    : net_rules_denial(denies, to->host, to->port))
		return "the policy denies it";
	if (is_private(to->host) && !refusal->method)
		return "it is a local name or a private address";
	if (needs_tunnel(to->port))
		return "it needs a tunnel, whose content is not recorded";
	if (refusal->method && net_rules_have_github(rules) &&
	    (streq(to->host, GITHUB_HOST) || streq(to->host, GITHUB_API_HOST)))
		return "the key `github` does not open it";
	return NULL;
}

/* The agent chose the method and the path, so only plain ones enter a rule. */
static char *rule_of(const struct refusal *refusal)
{
	const struct authority *to = &refusal->to;
	auto_net_rules struct net_rules parsed = { 0 };
	auto_buf struct buf rule = { 0 };
	struct error ignored;

	if (refusal->method && !net_is_method(refusal->method, strlen(refusal->method), RULE_ALLOW))
		return NULL;
	if (refusal->method)
		buf_printf(&rule, "%s ", refusal->method);
	buf_add_str(&rule, to->host);
	if (to->port && to->port != PORT_HTTP && to->port != PORT_HTTPS)
		buf_printf(&rule, ":%u", to->port);
	if (refusal->target) {
		auto_free char *path = xstrndup(refusal->target, strcspn(refusal->target, "?"));

		if (path[strspn(path, PLAIN_CHARS)] || strlen(path) > PATH_BYTES_MAX)
			return NULL;
		buf_add_str(&rule, path);
	}
	return net_rules_add(&parsed, RULE_ALLOW, rule.data, &ignored) < 0 ? NULL : buf_take(&rule);
}

char *learn_host_rule(const char *host, uint16_t port, const char *method)
{
	struct refusal refusal = { .method = method };

	if (!authority_parse(host, strlen(host), &refusal.to) ||
	    (method && method[strspn(method, "ABCDEFGHIJKLMNOPQRSTUVWXYZ")]))
		return NULL;
	refusal.to.port = port;
	return rule_of(&refusal);
}

static bool read_request(const json_t *record, struct refusal *ret_refusal)
{
	const char *url = field_text(record, "url");
	const char *secure = text_after(url, "https://");
	const char *host = secure ?: text_after(url, "http://") ?: "";

	ret_refusal->method = field_text(record, "method");
	ret_refusal->target = strchr(host, '/');
	if (!ret_refusal->target || !authority_parse(host, strcspn(host, "/"), &ret_refusal->to))
		return false;
	ret_refusal->to.port = ret_refusal->to.port ?: secure ? PORT_HTTPS : PORT_HTTP;
	return true;
}

static bool read_connection(const json_t *record, struct refusal *ret_refusal)
{
	const char *host = field_text(record, "host");

	if (!authority_parse(host, strlen(host), &ret_refusal->to))
		return false;
	ret_refusal->to.port = (uint16_t)field_number(record, "port");
	return true;
}

char *learn_network_rule(const struct net_rules *rules, const struct net_rules *denies,
                         const json_t *record, const char **ret_why)
{
	bool is_request = streq(field_text(record, "event"), "http");
	struct refusal refusal = { 0 };

	*ret_why = NULL;
	if (!json_is_false(json_object_get(record, "allowed")) ||
	    (is_request && field_number(record, "status") != STATUS_FORBIDDEN))
		return NULL;
	if (!(is_request ? read_request : read_connection)(record, &refusal)) {
		*ret_why = NOT_PLAIN;
		return NULL;
	}
	if (is_allowed(rules, &refusal) || (*ret_why = objection(rules, denies, &refusal)))
		return NULL;

	char *rule = rule_of(&refusal);

	*ret_why = rule ? NULL : NOT_PLAIN;
	return rule;
}
