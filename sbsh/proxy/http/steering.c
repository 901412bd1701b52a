#include "proxy/http/steering.h"

#include <ctype.h>
#include <strings.h>

#include "base/text.h"
#include "verdict/network/urlpath.h"

enum steering {
	STEERS_NOTHING,
	STEERS_HOST,
	STEERS_PORT,
	STEERS_FORWARDED,
	STEERS_PATH,
	STEERS_METHOD,
};

static const struct {
	const char *name;
	enum steering what;
} headers[] = {
	{ "X-Forwarded-Host", STEERS_HOST },
	{ "X-Forwarded-Server", STEERS_HOST },
	{ "X-Host", STEERS_HOST },
	{ "X-HTTP-Host-Override", STEERS_HOST },
	{ "X-Original-Host", STEERS_HOST },
	{ "X-Forwarded-Port", STEERS_PORT },
	{ "Forwarded", STEERS_FORWARDED },
	{ "X-Envoy-Original-Path", STEERS_PATH },
	{ "X-Forwarded-Path", STEERS_PATH },
	{ "X-Forwarded-Prefix", STEERS_PATH },
	{ "X-Forwarded-URI", STEERS_PATH },
	{ "X-Original-URI", STEERS_PATH },
	{ "X-Original-URL", STEERS_PATH },
	{ "X-Override-URL", STEERS_PATH },
	{ "X-Rewrite-URL", STEERS_PATH },
	{ "X-Forwarded-Method", STEERS_METHOD },
	{ "X-HTTP-Method", STEERS_METHOD },
	{ "X-HTTP-Method-Override", STEERS_METHOD },
	{ "X-Method-Override", STEERS_METHOD },
	{ "X-Original-Method", STEERS_METHOD },
};

/* CGI and its successors treat all punctuation in a header's name alike. */
static bool is_spelling_of(const char *name, const char *usual)
{
	for (; *name && *usual; name++, usual++)
		if (*usual == '-' ? isalnum((unsigned char)*name)
		                  : strncasecmp(name, usual, 1) != 0)
			return false;
	return *name == *usual;
}

static enum steering steering_of(const char *name)
{
	for (size_t i = 0; i < ARRAY_LEN(headers); i++)
		if (is_spelling_of(name, headers[i].name))
			return headers[i].what;
	return STEERS_NOTHING;
}

bool steering_is_header(const char *name)
{
	return steering_of(name) != STEERS_NOTHING;
}

bool steering_changes_route(const char *name)
{
	enum steering what = steering_of(name);

	return what == STEERS_PATH || what == STEERS_METHOD;
}

/* Any "host" counts, even within quotes, since readers of RFC 7239 differ on those. */
static bool forwarded_agrees(const struct route *route, const char *value)
{
	for (const char *at = value; (at = strcasestr(at, "host"));) {
		at += strlen("host");
		at += strspn(at, " \t");
		if (*at != '=')
			continue;

		bool quoted = *++at == '"';
		size_t len = strcspn(at + quoted, quoted ? "\"" : ",;");

		if (!route_agrees(route, at + quoted, len) ||
		    (quoted && (!at[len + 1] || !strchr(",;", at[len + 2]))))
			return false;
	}
	return true;
}

static bool is_own_port(const struct route *route, const char *value)
{
	auto_free char *own = xasprintf("%u", route->to.port);

	return streq(value, own);
}

static bool steers_path(const struct http_message *request)
{
	struct http_fields fields = http_headers(request);

	for (struct http_field field; http_next_field(&fields, &field);)
		if (steering_of(field.name) == STEERS_PATH)
			return true;
	return false;
}

/* With any_path, the service may serve another path than the request's. */
static bool takes_method(const struct net_rules *rules, const struct route *route,
                         const char *method, bool any_path)
{
	const struct authority *to = &route->to;
	const struct net_rule *rule =
		net_rule_for_request(rules, to->host, to->port, method, route->target);

	if (route->address[0] && net_rules_request_denial(rules, route->address, to->port, method,
	                                                  any_path ? NULL : route->target))
		return false;
	return rule &&
	       !(any_path &&
	         (rule->path || net_rules_request_denial(rules, to->host, to->port, method, NULL) ||
	          net_rules_request_ask(rules, to->host, to->port, method, NULL)));
}

/* Frameworks take _method=DELETE in the query as they take such a header. */
static bool query_is_allowed(const struct net_rules *rules, const struct route *route,
                             bool any_path)
{
	for (const char *at = strchr(route->target, '?'); at; at = strpbrk(at + 1, "&;")) {
		auto_buf struct buf pair = { 0 };

		url_add_decoded(&pair, at + 1, strcspn(at + 1, "&;"));

		char *method = (char *)text_after(buf_str(&pair), "_method=");

		for (char *letter = method; letter && *letter; letter++)
			*letter = (char)toupper((unsigned char)*letter);
		if (method && !takes_method(rules, route, method, any_path))
			return false;
	}
	return true;
}

static bool is_allowed(const struct net_rules *rules, const struct route *route, const char *method,
                       const struct http_field *field, bool any_path)
{
	const char *value = field->value;

	switch (steering_of(field->name)) {
	case STEERS_HOST:
		return route_agrees(route, value, strlen(value));
	case STEERS_PORT:
		return is_own_port(route, value);
	case STEERS_FORWARDED:
		return forwarded_agrees(route, value);
	case STEERS_PATH: /* A whole URL, or //host, would steer the host too. */
		return takes_method(rules, route, method, true) && value[0] == '/' &&
		       value[1] != '/' && value[1] != '\\';
	case STEERS_METHOD:
		return takes_method(rules, route, value, any_path);
	default:
		return true;
	}
}

int steering_check(const struct net_rules *rules, const struct http_message *request,
                   const struct route *route, struct error *err)
{
	struct http_fields fields = http_headers(request);
	bool any_path = steers_path(request);

	for (struct http_field field; http_next_field(&fields, &field);) {
		if (!is_allowed(rules, route, http_method(request), &field, any_path)) {
			error_format(err, 0,
			             "its %s header asks for more than the policy's `network` has",
			             field.name);
			return -HTTP_STATUS_FORBIDDEN;
		}
	}
	if (query_is_allowed(rules, route, any_path))
		return 0;
	error_format(err, 0,
	             "the _method in its query asks for more than the policy's `network` has");
	return -HTTP_STATUS_FORBIDDEN;
}
