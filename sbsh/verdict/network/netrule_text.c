#include "verdict/network/netrule_text.h"

#include <ctype.h>
#include <strings.h>

#include "base/text.h"
#include "verdict/network/urlpath.h"

#define BLANKS " \t"
#define CAPITALS "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define DIGITS "0123456789"
#define NO_HOST "it has no valid host and port; write example.com or example.com:8443"

bool net_is_method(const char *word, size_t len, enum rule_effect effect)
{
	static const char *const methods[] = { "GET",    "HEAD",    "POST",     "PUT",   "PATCH",
		                               "DELETE", "OPTIONS", "PROPFIND", "REPORT" };

	for (size_t i = 0; i < ARRAY_LEN(methods); i++)
		if (len == strlen(methods[i]) && strncasecmp(word, methods[i], len) == 0)
			return true;
	return effect == RULE_DENY && len >= 3 && strspn(word, CAPITALS "-") >= len &&
	       strncmp(word, "TUNNEL", len) != 0;
}

const char *net_take_methods(const char *text, enum rule_effect effect, struct strv *methods)
{
	for (;;) {
		size_t len = strcspn(text, ",|/" BLANKS);

		/* In report/weekly, the first word is a host. */
		if (!net_is_method(text, len, effect) ||
		    (text[len] == '/' && !strpbrk(text, BLANKS)))
			return text;
		strv_push(methods, xstrndup(text, len));
		text += len + strspn(text + len, ",|/" BLANKS);
	}
}

/* Like net_rule_parse(), the parse_*() functions return what is wrong, or NULL. */
static const char *parse_verb(struct net_rule *rule, const char *word, size_t len)
{
	rule->tunnel = len == strlen("tunnel") && strncasecmp(word, "tunnel", len) == 0;
	if (rule->tunnel || (len == 1 && word[0] == '*'))
		return NULL;
	if (!net_is_method(word, len, rule->effect))
		return "its first word is neither a method, such as GET, nor 'tunnel'; "
		       "put commas between rules";
	rule->method = xstrndup(word, len);
	for (char *at = rule->method; *at; at++)
		*at = (char)toupper((unsigned char)*at);
	return NULL;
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
	bool has_star_first = name[0] == '*' && strchr(".:", name[1]);
	/* Without the dot, a deny of git* would close github.com. */
	bool takes_any_star = rule->effect == RULE_DENY && strchr(name, '.');
	struct authority authority;

	if (strchr(name + has_star_first, '*') && !takes_any_star)
		return "a * stands only for the first labels of a name, as in *.example.com";
	for (char *star = name; (star = strchr(star, '*'));)
		*star = 'w';
	if (!authority_parse(name, len, &authority) ||
	    (rule->effect == RULE_ALLOW && !can_be_reached(authority.host)))
		return NO_HOST;
	for (size_t i = 0; i < len && authority.host[i]; i++)
		if (text[i] == '*')
			authority.host[i] = '*';
	rule->host = xstrdup(authority.host);
	rule->port = authority.port;
	return NULL;
}

static const char *parse_range(struct net_rule *rule, const char *digits)
{
	unsigned long bits = strtoul(digits, NULL, 10);
	unsigned long all = strchr(rule->host, ':') ? 128 : 32;

	if (rule->effect == RULE_ALLOW)
		return "a range of addresses cannot be allowed; list each address";
	if (bits > all)
		return "its range has more bits than the address";
	rule->free_bits = (uint8_t)(all - bits);
	return NULL;
}

static const char *parse_path(struct net_rule *rule, const char *text)
{
	if (host_is_address(rule->host) && text[1] && !text[1 + strspn(text + 1, DIGITS)])
		return parse_range(rule, text + 1);
	if (rule->effect == RULE_DENY) {
		rule->path = url_path_denied_pattern(text);
		return NULL;
	}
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

static const char *parse_location(struct net_rule *rule, const char *text)
{
	size_t len = strcspn(text, "/");

	if (len > 0 && text_after(text + len - 1, "://")) {
		if (rule->effect == RULE_ALLOW)
			return "leave out the scheme: a host alone means HTTPS and HTTP";
		text += len + 2;
		len = strcspn(text, "/");
	}

	const char *fault = parse_host(rule, text, len);

	if (!fault && text[len])
		fault = parse_path(rule, text + len);
	if (!fault && !rule->free_bits && streq(host_unaliased(rule->host), LOCALHOST)) {
		free(rule->host);
		rule->host = xstrdup(LOCALHOST);
	}
	return fault;
}

static const char *check_grant(const struct net_rule *rule)
{
	if (rule->tunnel && (!rule->port || rule->path || rule->host[0] == '*'))
		return "a tunnel needs one host and its port, as in 'tunnel example.com:22'";
	if (!rule->port && streq(rule->host, LOCALHOST))
		return "name the port of the host, as in localhost:8080";
	return NULL;
}

const char *net_rule_parse(struct net_rule *rule)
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
	fault = parse_location(rule, text);
	return fault || rule->effect == RULE_DENY ? fault : check_grant(rule);
}
