/* What `deny` and lists of methods do to the network. */
#include "policy.h"
#include "verdict/network/urlpath.h"

#define OPEN "network = *, *:8443, 10.1.2.3, localhost:81\n"

static struct profile *profile_with(const char *lines)
{
	auto_free char *text = xasprintf("[default]\n%s\n", lines);

	return profile_of(text);
}

static const struct {
	const char *policy;
	const char *method;
	const char *host;
	const char *target;
	uint16_t port;
	bool allowed;
} requests[] = {
	{ OPEN "deny = gist.test", "GET", "gist.test", "/", 8443, false },
	{ OPEN "deny = gist.test", "GET", "api.test", "/", 443, true },
	{ OPEN "deny = GIST.test.", "GET", "gist.test", "/", 80, false },
	{ OPEN "deny = intranet", "GET", "intranet", "/", 80, false },
	{ OPEN "deny = localhost", "GET", "127.0.0.1", "/", 81, false },
	{ OPEN "deny = a.test:8443", "GET", "a.test", "/", 8443, false },
	{ OPEN "deny = a.test:8443", "GET", "a.test", "/", 443, true },
	{ OPEN "deny = https://a.test/", "GET", "a.test", "/x", 80, false },
	{ OPEN "deny = *.a.test", "GET", "b.a.test", "/", 443, false },
	{ OPEN "deny = gist.*", "GET", "gist.a.test", "/", 443, false },
	{ OPEN "deny = git*, pip*", "GET", "github.test", "/", 443, true },
	{ OPEN "deny = 10.0.0.0/8", "GET", "10.1.2.3", "/", 443, false },
	{ OPEN "deny = 10.0.0.0/16", "GET", "10.1.2.3", "/", 443, true },
	{ OPEN "deny = 127.0.0.1/8", "GET", "localhost", "/", 81, false },
	{ OPEN "deny = DELETE a.test/*", "DELETE", "a.test", "/", 8443, false },
	{ OPEN "deny = DELETE a.test/*", "GET", "a.test", "/x", 443, true },
	{ OPEN "deny = delete a.test", "\"delete\"", "a.test", "/x", 443, false },
	{ OPEN "deny = rm ; DELETE a.test", "DELETE", "a.test", "/", 443, false },
	{ OPEN "deny = PUT b.test;a.test", "GET", "a.test", "/", 443, false },
	{ OPEN "deny = GET a.test", "HEAD", "a.test", "/", 443, false },
	{ OPEN "deny = MKCOL a.test", "MKCOL", "a.test", "/", 443, false },
	{ OPEN "deny = PATCH a.test", "PROPPATCH", "a.test", "/", 443, true },
	{ OPEN "deny = PUT,POST,DELETE a.test", "PUT", "a.test", "/", 443, false },
	{ OPEN "deny = PUT,POST,DELETE a.test", "PUT", "b.test", "/", 443, true },
	{ OPEN "deny = put,\n post a.test", "PUT", "a.test", "/", 443, false },
	{ OPEN "deny = PUT|POST a.test", "PUT", "a.test", "/", 443, false },
	{ OPEN "deny = PUT POST a.test", "POST", "a.test", "/", 443, false },
	{ OPEN "deny = DELETE, patch", "DELETE", "a.test", "/", 443, false },
	{ OPEN "deny = PATCH *", "PATCH", "a.test", "/", 443, false },
	{ OPEN "deny = patch, patch *, @write", "PATCH", "a.test", "/", 443, true },
	{ OPEN "deny = a.test/x?y=1", "GET", "a.test", "/x?z", 443, false },
	{ OPEN "deny = tunnel *", "GET", "a.test", "/", 443, true },
	{ OPEN "deny = @bad\n[set bad]\nallow = a.test", "GET", "a.test", "/", 443, false },
	{ "deny = a.test\n[user ann]\ninherit = no\n" OPEN, "GET", "a.test", "/", 443, false },
	{ OPEN "deny = WebFetch", "GET", "a.test", "/", 443, false },
	{ OPEN "deny = WebFetch(*)", "GET", "a.test", "/", 443, false },
	{ "preset = claude\ndeny = WebFetch", "POST", "api.anthropic.com", "/", 443, true },
	{ OPEN "deny = WebFetch(https://a.test/x)", "GET", "a.test", "/", 443, false },
	{ OPEN "deny = WebFetch(domain:a.*)", "GET", "a.test", "/", 443, false },
	{ OPEN "deny = WebFetch(domain:a.test:*)", "GET", "a.test", "/", 8443, false },
	{ OPEN "deny = WebFetch(a.test)", "GET", "b.test", "/", 443, true },
	{ "network = GET,POST a.test", "GET", "a.test", "/", 443, true },
	{ "network = GET,POST a.test", "POST", "a.test", "/", 443, true },
	{ "network = GET,POST a.test", "PUT", "a.test", "/", 443, false },
	{ "network = GET,POST a.test", "GET", "get", "/", 443, false },
	{ "network = get, put,\n post a.test/x, b.test", "PUT", "a.test", "/y", 443, false },
	{ "network = get, put,\n post a.test/x, b.test", "PATCH", "b.test", "/", 443, true },
	{ "network = GET, a.test", "POST", "a.test", "/", 443, false },
	{ "network = GET/POST a.test", "GET", "a.test", "/", 443, true },
	{ "network = report/weekly", "GET", "report", "/weekly", 443, true },
};

START_TEST(a_policy_and_its_printed_form_decide_requests)
{
	auto_free char *text = xasprintf("[default]\n%s\n", requests[_i].policy);
	auto_policy struct policy *policy = parsed(text);
	auto_free char *clean = printed(policy);
	const char *forms[] = { text, clean };

	for (size_t i = 0; i < ARRAY_LEN(forms); i++) {
		auto_profile struct profile *profile = profile_of(forms[i]);
		bool allowed = net_rule_for_request(&profile->network.rules, requests[_i].host,
		                                    requests[_i].port, requests[_i].method,
		                                    requests[_i].target);

		ck_assert_msg(allowed == requests[_i].allowed, "%s", forms[i]);
	}
}

static bool tunnels(const char *deny)
{
	auto_free char *lines = xasprintf("network = tunnel a.test:22\ndeny = %s", deny);
	auto_profile struct profile *profile = profile_with(lines);

	return net_rule_for_connection(&profile->network.rules, "a.test", 22);
}

START_TEST(any_deny_on_its_host_and_port_closes_a_tunnel)
{
	ck_assert(!tunnels("a.test"));
	ck_assert(!tunnels("DELETE a.test"));
	ck_assert(!tunnels("a.test/x"));
	ck_assert(!tunnels("tunnel *"));
	ck_assert(tunnels("DELETE a.test:443/x, b.test, rm, git push, patch *, TRUNCATE"));
}

START_TEST(denied_programs_do_not_count_against_the_limit_of_rules)
{
	auto_buf struct buf lines = { 0 };

	buf_add_str(&lines, OPEN "deny = a.test");
	for (int i = 0; i < 2 * NET_RULES_MAX; i++)
		buf_printf(&lines, ", tool%d", i);

	auto_profile struct profile *profile = profile_with(lines.data);

	ck_assert_ptr_null(net_rule_for_connection(&profile->network.rules, "tool1999", 443));
}

static const char *const at_or_below[] = {
	"/a/b",       "/a/b/",     "/a/b/c",  "/A/B",          "/%61/b",    "/a%2Fb",
	"/a%252fb",   "//a///b",   "/a/./b",  "/x/../a/b",     "/a/b/../c", "/a\\b",
	"/a;x/b;y=1", "/a/b.",     "/a/b%20", "/a/b%00.png",   "/a/b?x",    "/a/b%3fx",
	"/x/..;/a/b", "/a;%2fx/b", "/%",      "/x/%2e%2e/a/b",
};
static const char *const elsewhere[] = {
	"/", "/a", "/a/bc", "/x/a/b", "/a/c?/a/b", "/@x%2fy", "/a/c;v=1", "/x/../y", "/a/c..d",
};

START_TEST(a_denied_path_is_denied_in_every_spelling)
{
	static const char *const rules[] = { "/a/b", "/a/b/", "/a/b/*", "/A/%62/*", "/a/x/../b" };
	auto_free char *pattern = url_path_denied_pattern(rules[_i]);

	for (size_t i = 0; i < ARRAY_LEN(at_or_below); i++)
		ck_assert_msg(url_path_is_denied(pattern, at_or_below[i]), "%s", at_or_below[i]);
	for (size_t i = 0; i < ARRAY_LEN(elsewhere); i++)
		ck_assert_msg(!url_path_is_denied(pattern, elsewhere[i]), "%s", elsewhere[i]);
}

void unit_add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, a_policy_and_its_printed_form_decide_requests, 0,
	                    ARRAY_LEN(requests));
	tcase_add_test(tests, any_deny_on_its_host_and_port_closes_a_tunnel);
	tcase_add_test(tests, denied_programs_do_not_count_against_the_limit_of_rules);
	tcase_add_loop_test(tests, a_denied_path_is_denied_in_every_spelling, 0, 5);
}
