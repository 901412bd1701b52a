#include "verdict/network/netrule.h"

#include <ctype.h>
#include <fnmatch.h>
#include <strings.h>

#include "base/text.h"
#include "verdict/network/github.h"
#include "verdict/network/netrule_text.h"
#include "verdict/network/urlpath.h"

static void rule_free(struct net_rule *rule)
{
	free(rule->text);
	free(rule->host);
	free(rule->method);
	free(rule->path);
	free(rule->repository);
}

#define auto_net_rule __attribute__((cleanup(rule_free)))

void net_rules_free(struct net_rules *rules)
{
	for (size_t i = 0; i < rules->len; i++)
		rule_free(&rules->items[i]);
	free(rules->items);
	push_rules_free(&rules->pushes);
	*rules = (struct net_rules){ 0 };
}

static int parse(struct net_rule *rule, struct error *err)
{
	const char *fault = net_rule_parse(rule);

	return fault ? error_msg(err, "bad network rule '%.200s': %s", rule->text, fault) : 0;
}

/* Takes over the rule. */
static int append(struct net_rules *rules, struct net_rule *rule, struct error *err)
{
	if (rules->len >= NET_RULES_MAX + NET_DENIES_MAX ||
	    (rule->effect == RULE_ALLOW && rules->allow_count >= NET_RULES_MAX))
		return error_msg(err, "there are more than %d network rules; use *.domain",
		                 rule->effect == RULE_ALLOW ? NET_RULES_MAX : NET_DENIES_MAX);
	rules->allow_count += rule->effect == RULE_ALLOW;
	rules->items = xreallocarray(rules->items, rules->len + 1, sizeof(*rule));
	rules->items[rules->len++] = *rule;
	*rule = (struct net_rule){ 0 };
	return 0;
}

int net_rules_add(struct net_rules *rules, enum rule_effect effect, const char *text,
                  struct error *err)
{
	auto_net_rule struct net_rule rule = { .text = xstrdup(text),
		                               .effect = effect == RULE_ASK ? RULE_DENY : effect };

	TRY(parse(&rule, err));
	rule.effect = effect;
	return append(rules, &rule, err);
}

int net_rules_add_conditional(struct net_rules *rules, enum net_condition condition,
                              const char *text, struct error *err)
{
	TRY(net_rules_add(rules, RULE_ALLOW, text, err));
	rules->items[rules->len - 1].condition = condition;
	return 0;
}

int net_rules_add_host(struct net_rules *rules, const char *text, struct error *err)
{
	/* Such a list reads as deny rules do: it picks out hosts and grants nothing. */
	auto_net_rule struct net_rule rule = { .text = xstrdup(text), .effect = RULE_DENY };

	TRY(parse(&rule, err));
	if (strpbrk(text, " \t/") || strchr(rule.host + 1, '*') ||
	    (rule.host[0] == '*' && !strchr(".", rule.host[1])))
		return error_msg(err, "bad network rule '%.200s': only host[:port] can stand here",
		                 text);
	return append(rules, &rule, err);
}

/* A name may resolve to a denied address, and two patterns may share a name. */
static bool may_overlap(const struct net_rule *deny, const struct net_rule *allow)
{
	return strchr(deny->host, '*') || streq(deny->host, LOCALHOST) ||
	       host_is_address(deny->host) || host_covers(allow->host, deny->host);
}

int net_rules_add_limit(struct net_rules *rules, enum rule_effect effect, const char *text,
                        struct error *err)
{
	auto_net_rule struct net_rule rule = { .text = xstrdup(text), .effect = RULE_DENY };

	if (net_rule_parse(&rule))
		return 0;
	rule.effect = effect;
	for (size_t i = 0; i < rules->len; i++)
		if (rules->items[i].effect == RULE_ALLOW && may_overlap(&rule, &rules->items[i]))
			return append(rules, &rule, err);
	return 1;
}

/* How a rule is packed. */
enum rule_kind {
	KIND_DENY,
	KIND_ALLOW,
	KIND_GITHUB_GIT,
	KIND_GITHUB_API,
	KIND_PUSH,
	KIND_ASK,
	KIND_IF_ASKED,
	KIND_IF_GRANTED,
};

static int add_github_rule(struct net_rules *rules, enum rule_kind kind, const char *text,
                           struct error *err)
{
	auto_net_rule struct net_rule rule = { .repository = github_repository_parse(text),
		                               .port = PORT_HTTPS,
		                               .effect = RULE_ALLOW };
	bool is_api = kind == KIND_GITHUB_API;

	if (!rule.repository)
		return error_msg(err,
		                 "github cannot have '%.200s'; write OWNER/NAME or OWNER/*, with "
		                 "commas between them",
		                 text);
	rule.host = xstrdup(is_api ? GITHUB_API_HOST : GITHUB_HOST);
	rule.path = xasprintf("%s/%s", is_api ? GITHUB_API_PREFIX : "", rule.repository);
	rule.text = xasprintf(is_api ? "GET %s%s (issues, pulls and code)" : "%s%s (git)",
	                      rule.host, rule.path);
	for (size_t i = 0; i < rules->len; i++)
		if (streq(rules->items[i].text, rule.text))
			return 0;
	return append(rules, &rule, err);
}

int net_rules_add_github(struct net_rules *rules, const char *text, struct error *err)
{
	TRY(add_github_rule(rules, KIND_GITHUB_GIT, text, err));
	return add_github_rule(rules, KIND_GITHUB_API, text, err);
}

static enum rule_kind kind_of(const struct net_rule *rule)
{
	if (rule->repository)
		return streq(rule->host, GITHUB_HOST) ? KIND_GITHUB_GIT : KIND_GITHUB_API;
	if (rule->condition != NET_ALWAYS)
		return rule->condition == NET_IF_ASKED ? KIND_IF_ASKED : KIND_IF_GRANTED;
	if (rule->effect == RULE_ASK)
		return KIND_ASK;
	return rule->effect == RULE_ALLOW ? KIND_ALLOW : KIND_DENY;
}

void net_rules_pack(const struct net_rules *rules, struct buf *out)
{
	pack_u32(out, (uint32_t)(rules->len + rules->pushes.len));
	for (size_t i = 0; i < rules->len; i++) {
		pack_u32(out, kind_of(&rules->items[i]));
		pack_str(out, rules->items[i].repository ?: rules->items[i].text);
	}
	for (size_t i = 0; i < rules->pushes.len; i++) {
		pack_u32(out, KIND_PUSH);
		pack_str(out, rules->pushes.items[i].text);
	}
}

static int add_packed(struct net_rules *rules, uint32_t kind, const char *text, struct error *err)
{
	if (kind == KIND_PUSH)
		return push_rules_add(&rules->pushes, text, err);
	if (kind == KIND_GITHUB_GIT || kind == KIND_GITHUB_API)
		return add_github_rule(rules, kind, text, err);
	if (kind == KIND_IF_ASKED || kind == KIND_IF_GRANTED)
		return net_rules_add_conditional(
			rules, kind == KIND_IF_ASKED ? NET_IF_ASKED : NET_IF_GRANTED, text, err);
	if (kind == KIND_ASK)
		return net_rules_add(rules, RULE_ASK, text, err);
	return net_rules_add(rules, kind == KIND_ALLOW ? RULE_ALLOW : RULE_DENY, text, err);
}

void net_rules_unpack(struct reader *in, struct net_rules *rules)
{
	struct error err;

	for (uint32_t count = reader_u32(in); count > 0 && !in->bad; count--) {
		uint32_t kind = reader_u32(in);

		if (add_packed(rules, kind, reader_str(in), &err) < 0)
			in->bad = true;
	}
}

bool net_rules_have_github(const struct net_rules *rules)
{
	for (size_t i = 0; i < rules->len; i++)
		if (rules->items[i].repository)
			return true;
	return false;
}

bool net_rules_allow_any(const struct net_rules *rules)
{
	return rules->allow_count > 0;
}

static bool has_address(const struct net_rule *rule, const struct in6_addr *address)
{
	struct in6_addr own;

	if (!streq(rule->host, LOCALHOST))
		return host_address(rule->host, &own) &&
		       address_in_range(address, &own, rule->free_bits);
	return IN6_IS_ADDR_LOOPBACK(address) ||
	       (host_address("127.0.0.1", &own) && IN6_ARE_ADDR_EQUAL(&own, address));
}

static bool closes_port(const struct net_rule *rule, uint16_t port)
{
	return rule->effect == RULE_DENY && (!rule->port || rule->port == port);
}

/* Whether a deny or an ask is about this host and port, whatever its method and path. */
static bool is_about(const struct net_rule *rule, const char *host, uint16_t port)
{
	struct in6_addr address;

	if (rule->port && rule->port != port)
		return false;
	if (rule->free_bits)
		return host_address(streq(host, LOCALHOST) ? "127.0.0.1" : host, &address) &&
		       has_address(rule, &address);
	return fnmatch(rule->host, host_unaliased(host), 0) == 0;
}

static bool concerns(const struct net_rule *rule, const char *host, uint16_t port)
{
	return rule->effect == RULE_DENY && is_about(rule, host, port);
}

static bool is_for_whole_host(const struct net_rule *rule)
{
	return !rule->tunnel && !rule->method && !rule->path;
}

const struct net_rule *net_rules_denial(const struct net_rules *rules, const char *host,
                                        uint16_t port)
{
	for (size_t i = 0; i < rules->len; i++)
		if (is_for_whole_host(&rules->items[i]) && concerns(&rules->items[i], host, port))
			return &rules->items[i];
	return NULL;
}

/* A header that overrides the method may have it in any case, in quotes or in a list. */
static bool mentions(const char *text, const char *word)
{
	for (const char *at = text; (at = strcasestr(at, word)); at++)
		if ((at == text || !isalpha((unsigned char)at[-1])) &&
		    !isalpha((unsigned char)at[strlen(word)]))
			return true;
	return false;
}

static bool denies_method(const struct net_rule *rule, const char *method)
{
	return !rule->method || mentions(method, rule->method) ||
	       (streq(rule->method, "GET") && mentions(method, "HEAD"));
}

static bool stops_request(const struct net_rule *rule, const char *method, const char *target)
{
	return !rule->tunnel && denies_method(rule, method) &&
	       (!rule->path || !target || url_path_is_denied(rule->path, target));
}

const struct net_rule *net_rules_request_denial(const struct net_rules *rules, const char *host,
                                                uint16_t port, const char *method,
                                                const char *target)
{
	for (size_t i = 0; i < rules->len; i++) {
		const struct net_rule *rule = &rules->items[i];

		if (concerns(rule, host, port) && stops_request(rule, method, target))
			return rule;
	}
	return NULL;
}

const struct net_rule *net_rules_request_ask(const struct net_rules *rules, const char *host,
                                             uint16_t port, const char *method, const char *target)
{
	for (size_t i = 0; i < rules->len; i++) {
		const struct net_rule *rule = &rules->items[i];

		if (rule->effect == RULE_ASK && is_about(rule, host, port) &&
		    (!method || stops_request(rule, method, target)))
			return rule;
	}
	return NULL;
}

bool net_rules_name(const struct net_rules *rules, const char *host, uint16_t port)
{
	return net_rules_denial(rules, host, port) != NULL;
}

static bool opens_port(const struct net_rule *rule, uint16_t port)
{
	return rule->effect == RULE_ALLOW &&
	       (rule->port ? rule->port == port : port == PORT_HTTP || port == PORT_HTTPS);
}

static bool opens(const struct net_rule *rule, const char *host, uint16_t port)
{
	return opens_port(rule, port) && host_covers(rule->host, host_unaliased(host));
}

const struct net_rule *net_rules_any_denial(const struct net_rules *rules, const char *host,
                                            uint16_t port)
{
	for (size_t i = 0; i < rules->len; i++)
		if (concerns(&rules->items[i], host, port))
			return &rules->items[i];
	return NULL;
}

const struct net_rule *net_rules_tunnel_denial(const struct net_rules *rules, const char *host,
                                               uint16_t port)
{
	for (size_t i = 0; i < rules->len; i++)
		if (rules->items[i].tunnel && opens(&rules->items[i], host, port))
			return net_rules_any_denial(rules, host, port);
	return NULL;
}

const struct net_rule *net_rule_for_connection(const struct net_rules *rules, const char *host,
                                               uint16_t port)
{
	const struct net_rule *found = NULL;
	bool may_tunnel = !net_rules_tunnel_denial(rules, host, port);

	for (size_t i = 0; i < rules->len; i++)
		if ((rules->items[i].tunnel ? may_tunnel : !found) &&
		    opens(&rules->items[i], host, port))
			found = &rules->items[i];
	return net_rules_denial(rules, host, port) ? NULL : found;
}

static bool takes_method(const struct net_rule *rule, const char *method)
{
	return !rule->method || streq(rule->method, method) ||
	       (streq(rule->method, "GET") && streq(method, "HEAD"));
}

static bool takes_request(const struct net_rule *rule, const char *method, const char *target)
{
	if (rule->repository)
		return github_allows(rule->repository, rule->host, method, target);
	return takes_method(rule, method) && (!rule->path || url_path_matches(rule->path, target));
}

static const struct net_rule *find_opening(const struct net_rules *rules,
                                           enum net_condition condition, const char *host,
                                           uint16_t port, const char *method, const char *target)
{
	for (size_t i = 0; i < rules->len; i++) {
		const struct net_rule *rule = &rules->items[i];

		if (!rule->tunnel && rule->condition == condition && opens(rule, host, port) &&
		    takes_request(rule, method, target))
			return rule;
	}
	return NULL;
}

const struct net_rule *net_rule_for_request(const struct net_rules *rules, const char *host,
                                            uint16_t port, const char *method, const char *target)
{
	if (net_rules_request_denial(rules, host, port, method, target) ||
	    net_rules_request_ask(rules, host, port, method, target))
		return NULL;
	return find_opening(rules, NET_ALWAYS, host, port, method, target);
}

const struct net_rule *net_rule_if_asked(const struct net_rules *rules, const char *host,
                                         uint16_t port, const char *method, const char *target)
{
	return find_opening(rules, NET_IF_ASKED, host, port, method, target);
}

bool net_rules_deny_address(const struct net_rules *rules, const struct in6_addr *address,
                            uint16_t port)
{
	for (size_t i = 0; i < rules->len; i++) {
		const struct net_rule *rule = &rules->items[i];

		if (is_for_whole_host(rule) && closes_port(rule, port) &&
		    has_address(rule, address))
			return true;
	}
	return false;
}

bool net_rules_allow_address(const struct net_rules *rules, const struct in6_addr *address,
                             uint16_t port)
{
	bool allowed = address_is_public(address);

	for (size_t i = 0; i < rules->len; i++)
		allowed |= rules->items[i].condition == NET_ALWAYS &&
		           opens_port(&rules->items[i], port) &&
		           has_address(&rules->items[i], address);
	return allowed && !net_rules_deny_address(rules, address, port);
}

bool net_rules_approve_address(const struct net_rules *rules, const struct authority *to,
                               const struct in6_addr *address)
{
	bool named = false;

	for (size_t i = 0; i < rules->len; i++)
		named |= rules->items[i].condition != NET_ALWAYS &&
		         opens(&rules->items[i], to->host, to->port) &&
		         has_address(&rules->items[i], address);
	return named && !net_rules_deny_address(rules, address, to->port);
}

bool net_rules_heed_hosts_file(const struct net_rules *rules, const struct authority *to,
                               const struct in6_addr *address)
{
	bool named = false;

	for (size_t i = 0; i < rules->len; i++)
		named |= !streq(rules->items[i].host, "*") &&
		         opens(&rules->items[i], to->host, to->port);
	return named && !net_rules_deny_address(rules, address, to->port);
}

void net_rules_list(const struct net_rules *rules, const char *host, size_t max, struct buf *out)
{
	size_t count = 0;

	for (size_t i = 0; i < rules->len; i++) {
		const struct net_rule *rule = &rules->items[i];

		if (rule->effect != RULE_ALLOW || rule->condition == NET_IF_GRANTED ||
		    (host && !host_covers(rule->host, host_unaliased(host))))
			continue;
		if (count++ < max)
			buf_printf(out, "%s%s%s", count > 1 ? ", " : "", rule->text,
			           rule->condition ? " (with approval)" : "");
	}
	if (count > max)
		buf_printf(out, " and %zu more", count - max);
}
