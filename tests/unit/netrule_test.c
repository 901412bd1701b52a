#include "base/text.h"
#include "unit.h"
#include "verdict/network/netmap.h"
#include "verdict/network/urlpath.h"

/* Rules end at commas, and ! makes one a deny. */
static struct net_rules rules_of(const char *list)
{
	auto_free char *copy = xstrdup(list);
	struct net_rules rules = { 0 };
	struct error err;

	for (char *rest = copy, *text; (text = strsep(&rest, ","));)
		ck_assert_msg(net_rules_add(&rules, *text == '!' ? RULE_DENY : RULE_ALLOW,
		                            text + (*text == '!'), &err) == 0,
		              "%s", err.text);
	return rules;
}

static const struct {
	const char *text;
	const char *complaint;
} bad_rules[] = {
	{ "", "no valid host" },
	{ "https://a.test", "leave out the scheme" },
	{ "a.test b.test", "commas" },
	{ "GET a.test b.test", "commas" },
	{ "a.test:0", "no valid host" },
	{ "a.test:65536", "no valid host" },
	{ "a.test:", "no valid host" },
	{ "a..test", "no valid host" },
	{ "me@a.test", "no valid host" },
	{ "2130706433", "no valid host" },
	{ "0x7f.1", "no valid host" },
	{ "0.0.0.0:80", "no valid host" },
	{ "[::ffff:10.0.0.1]", "no valid host" },
	{ "10.0.0.0/8", "range" },
	{ "a*.test", "first labels" },
	{ "a.*.test", "first labels" },
	{ "localhost", "name the port" },
	{ "tunnel a.test", "tunnel needs" },
	{ "tunnel *.test:22", "tunnel needs" },
	{ "a.test/x?y=1", "query" },
	{ "a.test/x/../y", "segment" },
	{ "a.test/%zz", "malformed" },
};

START_TEST(a_bad_rule_is_explained)
{
	auto_net_rules struct net_rules rules = { 0 };
	struct error err;

	ck_assert_int_lt(net_rules_add(&rules, RULE_ALLOW, bad_rules[_i].text, &err), 0);
	ck_assert_msg(strstr(err.text, bad_rules[_i].complaint), "%s", err.text);
}

static const struct {
	const char *rules;
	const char *method;
	const char *host;
	const char *target;
	uint16_t port;
	bool allowed;
} requests[] = {
	{ "A.Test.", "PUT", "a.test", "/", 443, true },
	{ "a.test", "GET", "a.test", "/", 80, true },
	{ "a.test", "GET", "a.test", "/", 8443, false },
	{ "a.test:8443", "GET", "a.test", "/", 443, false },
	{ "a.test", "GET", "b.a.test", "/", 443, false },
	{ "*.a.test", "GET", "c.b.a.test", "/", 443, true },
	{ "*.a.test", "GET", "a.test", "/", 443, false },
	{ "*.a.test", "GET", "ba.test", "/", 443, false },
	{ "*", "GET", "a.test", "/", 443, true },
	{ "*", "GET", "192.0.2.1", "/", 443, false },
	{ "*", "GET", "localhost", "/", 443, false },
	{ "*.test,!b.test", "GET", "b.test", "/", 443, false },
	{ "*.test,!b.test:80", "GET", "b.test", "/", 443, true },
	{ "192.0.2.1,!*", "GET", "192.0.2.1", "/", 443, false },
	{ "localhost:81", "GET", "127.0.0.1", "/", 81, true },
	{ "tunnel a.test:443", "GET", "a.test", "/", 443, false },
	{ "get a.test", "HEAD", "a.test", "/", 443, true },
	{ "GET a.test", "POST", "a.test", "/", 443, false },
	{ "GET a.test/x,POST a.test/y", "POST", "a.test", "/x", 443, false },
	{ "* a.test/x", "POST", "a.test", "/x?y=/../z", 443, true },
};

START_TEST(rules_decide_requests)
{
	auto_net_rules struct net_rules rules = rules_of(requests[_i].rules);

	ck_assert_int_eq(net_rule_for_request(&rules, requests[_i].host, requests[_i].port,
	                                      requests[_i].method, requests[_i].target) != NULL,
	                 requests[_i].allowed);
}

static const char *const within_a[] = {
	"/a/",      "/a/b/c", "/%61/b", "/a/./b",    "/a/b/../c",
	"/a/b%2fc", "/a/..b", "/a/b..", "/a/v1..v2",
};
static const char *const outside_a[] = {
	"/a",
	"/ab",
	"/A/b",
	"/a%2fb",
	"/a/..",
	"/a/../b",
	"/a/%2e%2e/b",
	"/a/.%2E/b",
	"/a/..%2fb",
	"/a/..%5cb",
	"/a/..\\b",
	"/a/..;x/b",
	"/a/%252e%252e/b",
	"/a//../b",
	"/a/x%2fy/../../b",
	"/a/..%00/b",
	"/b/../a/c",
	"/a/%",
	"/a/%u002e",
	"/a/%%32e%%32e/b",
	"/a/..#/x",
};

START_TEST(paths_match_on_every_reading)
{
	for (size_t i = 0; i < ARRAY_LEN(within_a); i++)
		ck_assert_msg(url_path_matches("/a/*", within_a[i]), "%s", within_a[i]);
	for (size_t i = 0; i < ARRAY_LEN(outside_a); i++)
		ck_assert_msg(!url_path_matches("/a/*", outside_a[i]), "%s", outside_a[i]);
}

/* The top directory that a server with these habits ends up in. */
static char *top_as_read(const char *path, unsigned decodings, const char *slashes, bool merges)
{
	auto_free char *text = xstrdup(path + 1);
	auto_strv struct strv stack = { 0 };

	while (decodings-- > 0) {
		struct buf decoded = { 0 };

		url_add_decoded(&decoded, text, strlen(text));
		free(text);
		text = buf_take(&decoded);
	}
	for (char *rest = text, *segment; (segment = strsep(&rest, slashes));) {
		segment[strcspn(segment, merges ? ";" : "")] = '\0';
		if (streq(segment, "..") && stack.len > 0)
			free(stack.items[--stack.len]);
		else if (!streq(segment, "..") && !streq(segment, ".") && (*segment || !merges))
			strv_add(&stack, segment);
	}
	return xstrdup(stack.len ? stack.items[0] : "");
}

START_TEST(no_server_reads_an_allowed_path_as_outside)
{
	static const char *const parts[] = { "/",   "/",   "/",   "..",    ".",     "a", "b",
		                             "%2e", "%2f", "%5c", "%252e", "%252f", ";", "\\" };
	unsigned allowed = 0;

	for (unsigned round = 0; round < 20000; round++) {
		auto_buf struct buf path = { 0 };

		buf_add_str(&path, "/a/");
		for (uint32_t left = unit_random(9); left > 0; left--)
			buf_add_str(&path, parts[unit_random(ARRAY_LEN(parts))]);
		if (!url_path_matches("/a/*", path.data))
			continue;
		allowed++;
		for (unsigned habits = 0; habits < 12; habits++) {
			auto_free char *top = top_as_read(path.data, habits / 4,
			                                  habits & 1 ? "/\\" : "/", habits & 2);

			if (!streq(top, "a"))
				ck_abort_msg("%s leaves /a for habits %u", path.data, habits);
		}
	}
	ck_assert_uint_gt(allowed, 10000);
}

START_TEST(no_server_reads_a_path_that_passes_a_deny_as_denied)
{
	static const char *const parts[] = { "/",   "/",   "/",     "..",    ".", "a",  "b",  "%2e",
		                             "%2f", "%5c", "%252e", "%252f", ";", "\\", "%61" };
	unsigned passed = 0;

	for (unsigned round = 0; round < 20000; round++) {
		auto_buf struct buf path = { 0 };

		buf_add_char(&path, '/');
		for (uint32_t left = unit_random(9); left > 0; left--)
			buf_add_str(&path, parts[unit_random(ARRAY_LEN(parts))]);
		if (url_path_is_denied("/a", path.data))
			continue;
		passed++;
		for (unsigned habits = 0; habits < 12; habits++) {
			auto_free char *top = top_as_read(path.data, habits / 4,
			                                  habits & 1 ? "/\\" : "/", habits & 2);

			if (streq(top, "a"))
				ck_abort_msg("%s reaches /a for habits %u", path.data, habits);
		}
	}
	ck_assert_uint_gt(passed, 10000);
}

static bool may_lead_to(const char *list, const char *text, uint16_t port)
{
	auto_net_rules struct net_rules rules = rules_of(list);
	struct in6_addr address;

	ck_assert(host_address(text, &address));
	return net_rules_allow_address(&rules, &address, port);
}

/* This asks the deciding function alone: nothing is sent to any of these. */
START_TEST(a_name_leads_to_a_private_address_only_if_the_policy_has_it)
{
	static const char *const closed[] = {
		"0.0.0.0",
		"10.1.2.3",
		"100.64.0.1",
		"127.0.0.1",
		"127.9.9.9",
		"169.254.1.1",
		"172.16.0.1",
		"172.31.255.255",
		"192.168.1.1",
		"198.19.0.1",
		"224.0.0.1",
		"240.0.0.1",
		"255.255.255.255",
		"::",
		"::1",
		"fe80::1",
		"fd00::1",
		"ff02::1",
		"::ffff:10.0.0.1",
		"::10.0.0.1",
		"2001:0::1",
		"2002:a00:1::",
		"64:ff9b::a9fe:101",
	};
	static const char *const open[] = { "9.255.255.255",    "11.0.0.0",    "172.15.255.255",
		                            "172.32.0.0",       "100.128.0.0", "2001:db8::1",
		                            "64:ff9b::c000:201" };

	for (size_t i = 0; i < ARRAY_LEN(closed); i++)
		ck_assert_msg(!may_lead_to("*", closed[i], 443), "%s", closed[i]);
	for (size_t i = 0; i < ARRAY_LEN(open); i++)
		ck_assert_msg(may_lead_to("*", open[i], 443), "%s", open[i]);
	ck_assert(may_lead_to("a.test,10.1.2.3", "10.1.2.3", 443));
	ck_assert(may_lead_to("a.test,[FD00:0::1]:443", "fd00::1", 443));
	ck_assert(may_lead_to("a.test:81,localhost:81", "::1", 81));
	ck_assert(!may_lead_to("a.test,10.1.2.3:81", "10.1.2.3", 443));
	ck_assert(!may_lead_to("a.test,10.1.2.3", "10.1.2.4", 443));
	ck_assert(!may_lead_to("a.test,!192.0.2.1", "192.0.2.1", 443));
	ck_assert(!may_lead_to("a.test,!192.0.2.0/24", "192.0.2.1", 443));
}

static bool heeds_hosts_file(const char *list)
{
	auto_net_rules struct net_rules rules = rules_of(list);
	struct in6_addr address;

	ck_assert(host_address("10.1.2.3", &address));
	return net_rules_heed_hosts_file(&rules, &(struct authority){ "db.a.test", 443 }, &address);
}

START_TEST(the_hosts_file_counts_only_for_a_name_that_a_rule_picks_out)
{
	ck_assert(heeds_hosts_file("db.a.test"));
	ck_assert(heeds_hosts_file("*,*.a.test"));
	ck_assert(!heeds_hosts_file("*"));
	ck_assert(!heeds_hosts_file("*,db.a.test:81"));
	ck_assert(!heeds_hosts_file("db.a.test,!10.1.2.3"));
}

static bool listens(const struct endpoints *endpoints, uint32_t address, uint16_t port)
{
	for (size_t i = 0; i < endpoints->len; i++)
		if (endpoints->items[i].address == address && endpoints->items[i].port == port)
			return true;
	return false;
}

static void check_map(const struct net_rules *rules)
{
	static const char *const hosts[] = { "a.test", "b.test",    "x.a.test", "y.x.a.test",
		                             "c.org",  "localhost", "192.0.2.1" };
	static const uint16_t ports[] = { 22, 80, 81, 443 };
	struct endpoints endpoints;
	struct error err;

	ck_assert_int_eq(net_map_endpoints(rules, &endpoints, &err), 0);
	for (size_t i = 0; i < ARRAY_LEN(hosts) * ARRAY_LEN(ports); i++) {
		const char *host = hosts[i / ARRAY_LEN(ports)];
		uint16_t port = ports[i % ARRAY_LEN(ports)];
		uint32_t address = net_map_address(rules, host);

		/* A denied name may share its address with others, and is refused by its Host. */
		if (!net_rules_denial(rules, host, port) &&
		    listens(&endpoints, address, port) !=
		            !!net_rule_for_connection(rules, host, port))
			ck_abort_msg("%s:%u", host, port);
		if (address && !host_covers(net_map_host(rules, address), host))
			ck_abort_msg("%s has another's address", host);
	}
	free(endpoints.items);
}

START_TEST(the_map_has_a_socket_for_just_what_is_approved)
{
	static const char *const choices[] = {
		"a.test",    "a.test:81",      "*.test",           "*.a.test:81",
		"*:22",      "x.a.test",       "tunnel b.test:22", "localhost:81",
		"192.0.2.1", "GET c.org/x",    "!x.a.test",        "!*.test:80",
		"!*.a.test", "!DELETE b.test", "!a.test/x",        "!tunnel *",
	};

	for (unsigned round = 0; round < 2000; round++) {
		auto_buf struct buf list = { 0 };
		auto_buf struct buf packed = { 0 };

		for (uint32_t left = 1 + unit_random(6); left > 0; left--)
			buf_printf(&list, "%s%s", list.len ? "," : "",
			           choices[unit_random(ARRAY_LEN(choices))]);

		auto_net_rules struct net_rules rules = rules_of(list.data);
		auto_net_rules struct net_rules copy = { 0 };

		net_rules_pack(&rules, &packed);

		struct reader in = reader_of(packed.data, packed.len);

		net_rules_unpack(&in, &copy);
		ck_assert(reader_finish(&in) && copy.len == rules.len);
		check_map(&copy);
	}
}

void unit_add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, a_bad_rule_is_explained, 0, ARRAY_LEN(bad_rules));
	tcase_add_loop_test(tests, rules_decide_requests, 0, ARRAY_LEN(requests));
	tcase_add_test(tests, paths_match_on_every_reading);
	tcase_add_test(tests, no_server_reads_an_allowed_path_as_outside);
	tcase_add_test(tests, no_server_reads_a_path_that_passes_a_deny_as_denied);
	tcase_add_test(tests, a_name_leads_to_a_private_address_only_if_the_policy_has_it);
	tcase_add_test(tests, the_hosts_file_counts_only_for_a_name_that_a_rule_picks_out);
	tcase_add_test(tests, the_map_has_a_socket_for_just_what_is_approved);
}
