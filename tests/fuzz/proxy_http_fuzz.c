/*
 * Any bytes as a request and as a response. A request that is let out must be read
 * by the next reader as the same request, and nothing more.
 */
#include "base/text.h"
#include "fuzz.h"
#include "proxy/http/http1_text.h"
#include "proxy/http/rewrite.h"
#include "verdict/network/netmap.h"

static struct net_rules rules;
static struct vault vault;

static void set_up(void)
{
	struct secret_grant grant = { "key", "the-real", "stand-in", "", "git", false, { 0 } };
	struct error err;

	if (net_rules_add(&rules, RULE_ALLOW, "a/a*", &err) < 0 ||
	    net_rules_add_host(&grant.hosts, "a", &err) < 0 || vault_add(&vault, &grant) < 0)
		abort();
}

static void ignore_body(void *owner, const char *data, size_t len)
{
	(void)owner, (void)data, (void)len;
}

static void read_body(struct http_message *message, const char *rest, size_t len)
{
	auto_buf struct buf end = { 0 };

	http_begin_body(message, false, ignore_body, NULL);
	http_feed(message, rest, len);
	http_feed_end(message);
	rewrite_trailers(message, &end);
}

static void check_rewritten(const struct http_message *request, const struct route *route,
                            uint64_t length)
{
	auto_strv struct strv used = { 0 };
	auto_buf struct buf headers = { 0 }, head = { 0 };
	struct http_message again;

	rewrite_request(request, &(struct rewriting){ .route = route, .vault = &vault }, &headers,
	                &used);
	http1_add_request(&head, request, route, http_fields_of(&headers), NULL);
	http_init(&again, HTTP_REQUEST);
	if (http_feed(&again, head.data, head.len) != head.len || again.phase != HTTP_AT_BODY ||
	    !streq(again.method, request->method) || !streq(again.subject.data, route->target) ||
	    again.chunked != request->chunked || again.parser.content_length != length ||
	    again.upgrade != route->websocket || http_header_count(&again, "Host") != 1)
		abort();
	http_free(&again);
}

static void try_request(const char *data, size_t size)
{
	const struct arrival arrival = { net_map_address(&rules, "a"), PORT_HTTP, false, NULL };
	struct http_message request;
	struct route route;
	struct error err;

	http_init(&request, HTTP_REQUEST);

	size_t taken = http_feed(&request, data, size);

	if (route_request(&rules, &arrival, &request, &route, &err) == 0) {
		uint64_t length = request.parser.content_length;

		read_body(&request, data + taken, size - taken);
		check_rewritten(&request, &route, length);
	}
	free(route_url(&route, false));
	http_free(&request);
}

static void try_response(const char *data, size_t size)
{
	auto_buf struct buf head = { 0 };
	struct http_message response;

	http_init(&response, HTTP_RESPONSE);

	size_t taken = http_feed(&response, data, size);

	if (response.phase == HTTP_AT_BODY) {
		rewrite_response(&response, &(struct route){ .rule = &rules.items[0] }, true,
		                 &head);
		read_body(&response, data + taken, size - taken);
	}
	http_free(&response);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const char *text = (const char *)data;

	if (rules.len == 0)
		set_up();
	try_request(text, size);
	try_response(text, size);
	return 0;
}
