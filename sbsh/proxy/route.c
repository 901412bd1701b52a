#include "proxy/route.h"

#include <stdio.h>
#include <strings.h>

#include "base/text.h"
#include "proxy/git/route.h"
#include "proxy/http/steering.h"
#include "verdict/network/netmap.h"

#define refuse(err, status, ...) (error_format(err, 0, __VA_ARGS__), -(int)(status))

bool route_agrees(const struct route *route, const char *text, size_t len)
{
	struct authority other;

	return authority_parse(text, len, &other) && streq(other.host, route->to.host) &&
	       (!other.port || other.port == route->to.port);
}

static int find_host(const struct net_rules *rules, const struct arrival *arrival,
                     const struct http_message *request, struct route *route, struct error *err)
{
	const char *host = http_header(request, "Host");
	const char *named = arrival->server_name;
	struct authority to;

	if (http_header_count(request, "Host") != 1 || !authority_parse(host, strlen(host), &to))
		return refuse(err, HTTP_STATUS_BAD_REQUEST,
		              "it needs exactly one valid Host header");
	route->to = to;
	route->to.port = arrival->port;
	if (to.port && to.port != arrival->port)
		return refuse(err, HTTP_STATUS_MISDIRECTED_REQUEST,
		              "its Host header names port %u, but it was sent to port %u", to.port,
		              arrival->port);
	if (named && !route_agrees(route, named, strlen(named)))
		return refuse(err, HTTP_STATUS_MISDIRECTED_REQUEST,
		              "its Host header and its TLS server name differ");

	uint32_t address = net_map_address(rules, to.host);

	/* A host without an address is not approved, which the rules will say better. */
	if (address && address != arrival->address)
		return refuse(err, HTTP_STATUS_MISDIRECTED_REQUEST,
		              "its Host header names another host than the one it was sent to");
	return 0;
}

static int find_target(const struct arrival *arrival, const struct http_message *request,
                       struct route *route, struct error *err)
{
	const char *target = buf_str(&request->subject);
	const char *scheme = arrival->tls ? "https://" : "http://";

	if (strncasecmp(target, scheme, strlen(scheme)) == 0) {
		const char *authority = target + strlen(scheme);
		size_t len = strcspn(authority, "/");

		if (!route_agrees(route, authority, len))
			return refuse(err, HTTP_STATUS_BAD_REQUEST,
			              "its target and its Host header name different hosts");
		target = authority[len] ? authority + len : "/";
	}
	if (target[0] != '/' || strchr(target, '#'))
		return refuse(err, HTTP_STATUS_BAD_REQUEST, "its target is not a path");
	route->target = target;
	return 0;
}

static const struct net_rule *find_ask(const struct net_rules *rules, const char *method,
                                       const struct route *route)
{
	const struct authority *to = &route->to;

	return net_rules_request_ask(rules, to->host, to->port, method, route->target)
	               ?: net_rule_if_asked(rules, to->host, to->port, method, route->target);
}

static int ask_rules(const struct net_rules *rules, const char *method, struct route *route,
                     struct error *err)
{
	const struct authority *to = &route->to;
	const struct net_rule *denial =
		net_rules_request_denial(rules, to->host, to->port, method, route->target);
	auto_buf struct buf nearest = { 0 };

	route->rule = net_rule_for_request(rules, to->host, to->port, method, route->target);
	if (route->rule)
		return 0;
	route->stopped_by = denial ?: find_ask(rules, method, route);
	route->ground = denial ? GROUND_DENIED : route->stopped_by ? GROUND_ASK : GROUND_UNLISTED;
	if (denial)
		return refuse(err, HTTP_STATUS_FORBIDDEN, "the policy denies %s", denial->text);
	if (route->stopped_by)
		return refuse(err, HTTP_STATUS_FORBIDDEN, APPROVAL_NEEDED "%s",
		              route->stopped_by->text);
	net_rules_list(rules, to->host, 8, &nearest);
	if (!nearest.len)
		return refuse(err, HTTP_STATUS_FORBIDDEN, "%s is not in the policy's `network`",
		              to->host);
	return refuse(err, HTTP_STATUS_FORBIDDEN,
	              "for this host the policy's `network` has only: %s", nearest.data);
}

int route_request(const struct net_rules *rules, const struct arrival *arrival,
                  const struct http_message *request, struct route *route, struct error *err)
{
	const char *target = buf_str(&request->subject);
	bool whole = request->phase == HTTP_AT_BODY;

	*route = (struct route){ .to.port = arrival->port,
		                 .target = whole && target[0] == '/' ? target : "" };
	snprintf(route->to.host, sizeof(route->to.host), "%s",
	         net_map_host(rules, arrival->address) ?: "");
	if (request->too_large)
		return refuse(err, HTTP_STATUS_REQUEST_HEADER_FIELDS_TOO_LARGE, "%s",
		              request->fault);
	if (!whole && !request->subject.len && request->version != HTTP_2)
		return refuse(err, HTTP_STATUS_BAD_REQUEST,
		              "it is not HTTP; another protocol needs a tunnel in the policy's "
		              "`network`");
	if (!whole)
		return refuse(err, HTTP_STATUS_BAD_REQUEST, "it is malformed or ambiguous: %s",
		              request->fault ?: "it is cut short");
	if (strcasecmp(http_method(request), "CONNECT") == 0)
		return refuse(err, HTTP_STATUS_METHOD_NOT_ALLOWED,
		              "CONNECT is not passed on; approved hosts need no proxy setting");
	route->websocket = request->upgrade && streq(http_method(request), "GET") &&
	                   http_header_lists(request, "Upgrade", "websocket");
	TRY(find_host(rules, arrival, request, route, err));
	TRY(find_target(arrival, request, route, err));
	TRY(git_route_check_graphql(rules, request, route, err));
	TRY(ask_rules(rules, http_method(request), route, err));
	return route_check_rest(rules, request, route, err);
}

int route_check_rest(const struct net_rules *rules, const struct http_message *request,
                     struct route *route, struct error *err)
{
	TRY(steering_check(rules, request, route, err));
	return git_route_check_push(rules, request, route, err);
}

void route_add_authority(struct buf *out, const struct authority *to, uint16_t usual_port)
{
	buf_printf(out, strchr(to->host, ':') ? "[%s]" : "%s", to->host);
	if (to->port != usual_port)
		buf_printf(out, ":%u", to->port);
}

char *route_url(const struct route *route, bool tls)
{
	struct buf url = { 0 };

	buf_add_str(&url, tls ? "https://" : "http://");
	route_add_authority(&url, &route->to, tls ? PORT_HTTPS : PORT_HTTP);
	buf_add_str(&url, route->target);
	return buf_take(&url);
}
