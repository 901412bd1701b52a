#include "verdict/netrule.h"

#include <ctype.h>
#include <strings.h>

#include "base/text.h"
#include "verdict/urlpath.h"

#define BLANKS " \t"

static void rule_free(struct net_rule *rule)
{
	free(rule->text);
	free(rule->host);
	free(rule->method);
	free(rule->path);
}

void net_rules_free(struct net_rules *rules)
{
	for (size_t i = 0; i < rules->len; i++)
		rule_free(&rules->items[i]);
	free(rules->items);
	*rules = (struct net_rules){ 0 };
}

/* The parse_*() functions return what is wrong, or NULL. */
static const char *parse_verb(struct net_rule *rule, const char *word, size_t len)
{
	static const char *const methods[] = { "GET",    "HEAD",    "POST",     "PUT",   "PATCH",
		                               "DELETE", "OPTIONS", "PROPFIND", "REPORT" };

	rule->tunnel = len == strlen("tunnel") && strncasecmp(word, "tunnel", len) == 0;
	if (rule->tunnel || (len == 1 && word[0] == '*'))
		return NULL;
	for (size_t i = 0; i < ARRAY_LEN(methods) && !rule->method; i++)
		if (len == strlen(methods[i]) && strncasecmp(word, methods[i], len) == 0)
			rule->method = xstrdup(methods[i]);
	return rule->method ? NULL
	                    : "its first word is neither a method, such as GET, nor 'tunnel'; "
	                      "put commas between rules";
}

static bool can_be_reached(const char *host)
{
	struct in6_addr address;

	if (!host_address(host, &address))
		return true;
	if (IN6_IS_ADDR_V4MAPPED(&address))
		return !strchr(host, ':') && address.s6_addr[12] > 0 && address.s6_addr[12] < 224;
	return !IN6_IS_ADDR_UNSPECIFIED(&address) && !IN6_IS_ADDR_MULTICAST(&address);
}

static const char *parse_host(struct net_rule *rule, const char *text, size_t len)
{
	auto_free char *name = xstrndup(text, len);
	bool wild = name[0] == '*' && strchr(".:", name[1]);
	struct authority authority;

	if (wild)
		name[0] = 'x';
	if (strchr(name, '*'))
		return "a * stands only for the first labels of a name, as in *.example.com";
	if (!authority_parse(name, len, &authority) || !can_be_reached(authority.host))
		return "it has no valid host and port; write example.com or example.com:8443";
	if (wild)
		authority.host[0] = '*';
	rule->host = xstrdup(host_unaliased(authority.host));
	rule->port = authority.port;
	return NULL;
}

static const char *parse_path(struct net_rule *rule, const char *text)
{
	if (host_is_address(rule->host) && text[1] && !text[1 + strspn(text + 1, "0123456789")])
		return "a range of addresses cannot be allowed; list each address";
	for (const char *at = text; *at; at++)
		if (!isgraph((unsigned char)*at) || strchr("?#", *at))
			return "its path has a query or a character that needs a %XX escape";
	rule->path = url_path_canonical(text, strlen(text));
	if (!rule->path)
		return "its path has a malformed %XX escape";
	if (!url_path_matches(rule->path, rule->path))
		return "its path has a . or .. segment";
	return NULL;
}

static const char *parse_rule(struct net_rule *rule)
{
	const char *text = rule->text;
	size_t len = strcspn(text, BLANKS);
	const char *fault = text[len] ? parse_verb(rule, text, len) : NULL;

	if (fault)
		return fault;
	if (text[len])
		text += len + strspn(text + len, BLANKS);
	if (strpbrk(text, BLANKS))
		return "it has too many words; put commas between rules";
	len = strcspn(text, "/");
	if (len > 0 && text_after(text + len - 1, "://"))
		return "leave out the scheme: a host alone means HTTPS and HTTP";
	fault = parse_host(rule, text, len);
	return fault || !text[len] ? fault : parse_path(rule, text + len);
}

static const char *check_grant(const struct net_rule *rule)
{
	if (rule->tunnel && (!rule->port || rule->path || rule->host[0] == '*'))
		return "a tunnel needs one host and its port, as in 'tunnel example.com:22'";
	if (!rule->port && streq(rule->host, LOCALHOST))
		return "name the port of the host, as in localhost:8080";
	return NULL;
}

static const char *check_host_only(const struct net_rule *rule)
{
	return rule->tunnel || rule->method || rule->path ? "only host[:port] can stand here"
	                                                  : NULL;
}

static int add(struct net_rules *rules, enum rule_effect effect, const char *text,
               const char *(*check)(const struct net_rule *), struct error *err)
{
	if (rules->len >= NET_RULES_MAX)
		return error_msg(err, "there are more than %d network rules; use *.domain",
		                 NET_RULES_MAX);

	struct net_rule rule = { .text = xstrdup(text), .effect = effect };
	const char *fault = parse_rule(&rule);

	if (!fault)
		fault = check(&rule);
	if (fault) {
		rule_free(&rule);
		return error_msg(err, "bad network rule '%.200s': %s", text, fault);
	}
	rules->items = xreallocarray(rules->items, rules->len + 1, sizeof(rule));
	rules->items[rules->len++] = rule;
	return 0;
}

int net_rules_add(struct net_rules *rules, enum rule_effect effect, const char *text,
                  struct error *err)
{
	return add(rules, effect, text, effect == RULE_ALLOW ? check_grant : check_host_only, err);
}

int net_rules_add_host(struct net_rules *rules, const char *text, struct error *err)
{
	/* Such a list reads as deny rules do: it picks out hosts and grants nothing. */
	return net_rules_add(rules, RULE_DENY, text, err);
}

void net_rules_pack(const struct net_rules *rules, struct buf *out)
{
	pack_u32(out, (uint32_t)rules->len);
	for (size_t i = 0; i < rules->len; i++) {
		pack_u32(out, rules->items[i].effect == RULE_ALLOW);
		pack_str(out, rules->items[i].text);
	}
}

void net_rules_unpack(struct reader *in, struct net_rules *rules)
{
	struct error err;

	for (uint32_t count = reader_u32(in); count > 0 && !in->bad; count--) {
		enum rule_effect effect = reader_u32(in) ? RULE_ALLOW : RULE_DENY;

		if (net_rules_add(rules, effect, reader_str(in), &err) < 0)
			in->bad = true;
	}
}

bool net_rules_allow_any(const struct net_rules *rules)
{
	for (size_t i = 0; i < rules->len; i++)
		if (rules->items[i].effect == RULE_ALLOW)
			return true;
	return false;
}

const struct net_rule *net_rules_denial(const struct net_rules *rules, const char *host,
                                        uint16_t port)
{
	for (size_t i = 0; i < rules->len; i++) {
		const struct net_rule *rule = &rules->items[i];

		if (rule->effect == RULE_DENY && (!rule->port || rule->port == port) &&
		    (streq(rule->host, "*") || host_covers(rule->host, host_unaliased(host))))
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

const struct net_rule *net_rule_for_connection(const struct net_rules *rules, const char *host,
                                               uint16_t port)
{
	const struct net_rule *found = NULL;

	for (size_t i = 0; i < rules->len; i++)
		if ((!found || rules->items[i].tunnel) && opens(&rules->items[i], host, port))
			found = &rules->items[i];
	return net_rules_denial(rules, host, port) ? NULL : found;
}

static bool takes_method(const struct net_rule *rule, const char *method)
{
	return !rule->method || streq(rule->method, method) ||
	       (streq(rule->method, "GET") && streq(method, "HEAD"));
}

const struct net_rule *net_rule_for_request(const struct net_rules *rules, const char *host,
                                            uint16_t port, const char *method, const char *target)
{
	if (net_rules_denial(rules, host, port))
		return NULL;
	for (size_t i = 0; i < rules->len; i++) {
		const struct net_rule *rule = &rules->items[i];

		if (!rule->tunnel && opens(rule, host, port) && takes_method(rule, method) &&
		    (!rule->path || url_path_matches(rule->path, target)))
			return rule;
	}
	return NULL;
}

static bool has_address(const struct net_rule *rule, const struct in6_addr *address)
{
	struct in6_addr own;

	if (!streq(rule->host, LOCALHOST))
		return host_address(rule->host, &own) && IN6_ARE_ADDR_EQUAL(&own, address);
	return IN6_IS_ADDR_LOOPBACK(address) ||
	       (host_address("127.0.0.1", &own) && IN6_ARE_ADDR_EQUAL(&own, address));
}

static bool denies_address(const struct net_rules *rules, const struct in6_addr *address,
                           uint16_t port)
{
	for (size_t i = 0; i < rules->len; i++) {
		const struct net_rule *rule = &rules->items[i];

		if (rule->effect == RULE_DENY && (!rule->port || rule->port == port) &&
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
		allowed |= opens_port(&rules->items[i], port) &&
		           has_address(&rules->items[i], address);
	return allowed && !denies_address(rules, address, port);
}

bool net_rules_heed_hosts_file(const struct net_rules *rules, const struct authority *to,
                               const struct in6_addr *address)
{
	bool named = false;

	for (size_t i = 0; i < rules->len; i++)
		named |= !streq(rules->items[i].host, "*") &&
		         opens(&rules->items[i], to->host, to->port);
	return named && !denies_address(rules, address, to->port);
}

void net_rules_list(const struct net_rules *rules, const char *host, size_t max, struct buf *out)
{
	size_t count = 0;

	for (size_t i = 0; i < rules->len; i++) {
		const struct net_rule *rule = &rules->items[i];

		if (rule->effect != RULE_ALLOW ||
		    (host && !host_covers(rule->host, host_unaliased(host))))
			continue;
		if (count++ < max)
			buf_printf(out, "%s%s", count > 1 ? ", " : "", rule->text);
	}
	if (count > max)
		buf_printf(out, " and %zu more", count - max);
}
