/* The parts of the proxy that only compute. */
#include <arpa/nameser.h>
#include <resolv.h>

#include "base/text.h"
#include "proxy/dns.h"
#include "proxy/http/http1_text.h"
#include "proxy/http/rewrite.h"
#include "proxy/http/websocket.h"
#include "proxy/resolver.h"
#include "unit.h"
#include "verdict/network/netmap.h"

#define GET "GET / HTTP/1.1\r\n"
#define POST "POST / HTTP/1.1\r\nHost: a.test\r\n"

static struct net_rules two_hosts(void)
{
	struct net_rules rules = { 0 };
	struct error err;

	ck_assert_int_eq(net_rules_add(&rules, RULE_ALLOW, "a.test", &err), 0);
	ck_assert_int_eq(net_rules_add(&rules, RULE_ALLOW, "*.b.test", &err), 0);
	return rules;
}

static void keep(void *body, const char *data, size_t len)
{
	buf_add(body, data, len);
}

/* Feeds text in random pieces, to the end of the head or, given a body, of the message. */
static size_t feed(struct http_message *message, const char *text, struct buf *body)
{
	size_t at = 0;

	while (text[at] && (message->phase == HTTP_IN_HEAD || message->phase == HTTP_IN_BODY)) {
		at += http_feed(message, text + at, strnlen(text + at, 1 + unit_random(12)));
		if (message->phase == HTTP_AT_BODY && body)
			http_begin_body(message, false, keep, body);
	}
	return at;
}

static const struct {
	const char *head;
	const char *server_name;
	unsigned status;
} heads[] = {
	{ GET "Host: A.test.:443 \r\nEmpty:\r\n\r\n", "a.test", 0 },
	{ GET "Host: a.test\r\n\r\n", NULL, 0 },
	{ "GET https://a.test/x HTTP/1.1\r\nHost: a.test\r\n\r\n", NULL, 0 },
	{ "GET https://x.b.test/ HTTP/1.1\r\nHost: a.test\r\n\r\n", NULL, 400 },
	{ "GET https://me@a.test/ HTTP/1.1\r\nHost: a.test\r\n\r\n", NULL, 400 },
	{ "GET http://a.test/ HTTP/1.1\r\nHost: a.test\r\n\r\n", NULL, 400 },
	{ "GET /\r\nHost: a.test\r\n\r\n", NULL, 400 },
	{ "QUERY /?q=caf\xc3\xa9 HTTP/1.1\r\nHost: a.test\r\n\r\n", NULL, 0 },
	{ "\r\nx-any.Token /caf\xe9 HTTP/1.1\r\nHost: a.test\r\n\r\n", NULL, 0 },
	{ "G(T / HTTP/1.1\r\nHost: a.test\r\n\r\n", NULL, 400 },
	{ "GET  / HTTP/1.1\r\nHost: a.test\r\n\r\n", NULL, 400 },
	{ "GET /a b HTTP/1.1\r\nHost: a.test\r\n\r\n", NULL, 400 },
	{ "GET /\x7f HTTP/1.1\r\nHost: a.test\r\n\r\n", NULL, 400 },
	{ "connect / HTTP/1.1\r\nHost: a.test\r\n\r\n", NULL, 405 },
	{ "GET /#x HTTP/1.1\r\nHost: a.test\r\n\r\n", NULL, 400 },
	{ "GET /a/.\t./b HTTP/1.1\r\nHost: a.test\r\n\r\n", NULL, 400 },
	{ "GET /a\fb HTTP/1.1\r\nHost: a.test\r\n\r\n", NULL, 400 },
	{ POST "Transfer-Encoding x: chunked\r\n\r\n", NULL, 400 },
	{ POST "Content-Length : 1\r\n\r\n", NULL, 400 },
	{ POST "Host : x.b.test\r\n\r\n", NULL, 400 },
	{ GET " Host: x.b.test\r\nHost: a.test\r\n\r\n", NULL, 400 },
	{ POST ": x\r\n\r\n", NULL, 400 },
	{ "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", NULL, 400 },
	{ "CONNECT a.test:443 HTTP/1.1\r\nHost: a.test\r\n\r\n", NULL, 405 },
	{ GET "\r\n", "a.test", 400 },
	{ GET "Host: a.test\r\nHost: a.test\r\n\r\n", NULL, 400 },
	{ GET "Host: a.test, x.b.test\r\n\r\n", NULL, 400 },
	{ GET "Host: a.test\r\n\r\n", "x.b.test", 421 },
	{ GET "Host: x.b.test\r\n\r\n", "x.b.test", 421 },
	{ GET "Host: c.test\r\n\r\n", "c.test", 403 },
	{ POST "Content-Length: 1\r\nContent-Length: 1\r\n\r\n", NULL, 400 },
	{ POST "Content-Length: +1\r\n\r\n", NULL, 400 },
	{ POST "Content-Length: 1, 1\r\n\r\n", NULL, 400 },
	{ POST "Content-Length:\r\n\r\n", NULL, 400 },
	{ POST "Content-Length: 99999999999999999999\r\n\r\n", NULL, 400 },
	{ POST "Transfer-Encoding: chunked\r\nContent-Length: 1\r\n\r\n", NULL, 400 },
	{ POST "Transfer-Encoding: chunked\r\nTransfer-Encoding: chunked\r\n\r\n", NULL, 400 },
	{ POST "Transfer-Encoding: xchunked\r\n\r\n", NULL, 400 },
	{ POST "Transfer-Encoding:\r\n\r\n", NULL, 400 },
	{ POST "Transfer-Encoding : chunked\r\n\r\n", NULL, 400 },
	{ POST "Transfer-Encoding:\r\n chunked\r\n\r\n", NULL, 400 },
	{ POST "X: a\rContent-Length: 1\r\n\r\n", NULL, 400 },
	{ "POST / HTTP/1.0\r\nHost: a.test\r\nTransfer-Encoding: chunked\r\n\r\n", NULL, 400 },
};

START_TEST(a_head_is_routed_or_refused)
{
	auto_net_rules struct net_rules rules = two_hosts();
	const struct arrival arrival = { net_map_address(&rules, "a.test"), 443, true,
		                         heads[_i].server_name };
	struct http_message request;
	struct route route;
	struct error err;

	http_init(&request, HTTP_REQUEST);
	feed(&request, heads[_i].head, NULL);
	ck_assert_int_eq(-route_request(&rules, &arrival, &request, &route, &err),
	                 heads[_i].status);
	http_free(&request);
}

static const struct {
	const char *line;
	const char *headers;
	unsigned status;
} steerings[] = {
	{ "GET /", "X-Forwarded-Host: A.test:443\r\nX-Forwarded-Port: 443", 0 },
	{ "GET /", "X-Forwarded-Host: b.test", 403 },
	{ "GET /", "X-Forwarded-Host: a.test, b.test", 403 },
	{ "GET /", "X-Forwarded-Host: a.test\r\nx_forwarded.host: b.test", 403 },
	{ "GET /", "X-Forwarded-Hosts: b.test\r\nX-Forwarded-For: 192.0.2.1", 0 },
	{ "GET /", "X-Forwarded-Port: 8443", 403 },
	{ "GET /", "X-Host: b.test", 403 },
	{ "GET /", "Forwarded: for=localhost;host=a.test, host=\"a.test:443\"", 0 },
	{ "GET /", "Forwarded: host=a.test, for=x;HOST=b.test", 403 },
	{ "GET /", "Forwarded: host =\"b.test\"", 403 },
	{ "GET /", "Forwarded: host=\"a.test\".b.test", 403 },
	{ "GET /", "Forwarded: host=\"a.test", 403 },
	{ "GET /", "X-Original-URL: /admin", 0 },
	{ "GET /", "X-Original-URL: https://b.test/", 403 },
	{ "GET /", "X-Rewrite-URL: //b.test/", 403 },
	{ "POST /open", "X-Forwarded-Prefix: /admin", 403 },
	{ "GET /open", "X-HTTP-Method-Override: POST", 0 },
	{ "GET /open", "X-Forwarded-Method: DELETE", 403 },
	{ "GET /open", "X-HTTP-Method-Override: POST\r\nX-Original-URL: /admin", 403 },
};

START_TEST(no_header_steers_a_request_beyond_the_rules)
{
	auto_free char *head = xasprintf("%s HTTP/1.1\r\nHost: a.test\r\n%s\r\n\r\n",
	                                 steerings[_i].line, steerings[_i].headers);
	auto_net_rules struct net_rules rules = { 0 };
	struct http_message request;
	struct route route;
	struct error err;

	ck_assert_int_eq(net_rules_add(&rules, RULE_ALLOW, "GET a.test", &err), 0);
	ck_assert_int_eq(net_rules_add(&rules, RULE_ALLOW, "POST a.test/open", &err), 0);

	const struct arrival arrival = { net_map_address(&rules, "a.test"), 443, true, NULL };

	http_init(&request, HTTP_REQUEST);
	feed(&request, head, NULL);
	ck_assert_int_eq(-route_request(&rules, &arrival, &request, &route, &err),
	                 steerings[_i].status);
	http_free(&request);
}

START_TEST(a_chunked_body_is_read_in_any_pieces)
{
	static const char text[] =
		POST "Transfer-Encoding: Chunked\r\n\r\n"
		     "3;x=y\r\nabc\r\n2\r\nde\r\n0\r\nSum: 1\r\nHost: b\r\nX-Host: b\r\n\r\nNEXT";

	for (unsigned round = 0; round < 200; round++) {
		auto_buf struct buf body = { 0 };
		auto_buf struct buf trailers = { 0 }, end = { 0 };
		struct http_message request;

		http_init(&request, HTTP_REQUEST);
		ck_assert_str_eq(text + feed(&request, text, &body), "NEXT");
		ck_assert_str_eq(buf_str(&body), "abcde");
		rewrite_trailers(&request, &trailers);
		http1_add_last_chunk(&end, http_fields_of(&trailers));
		ck_assert_str_eq(buf_str(&end), "0\r\nSum: 1\r\n\r\n");
		http_free(&request);
	}
}

START_TEST(a_request_goes_on_without_what_concerns_one_connection)
{
	const struct route route = { .to = { "a.test", 443 }, .target = "/%2f" };
	auto_strv struct strv used = { 0 };
	auto_buf struct buf headers = { 0 }, out = { 0 };
	struct http_message request;

	http_init(&request, HTTP_REQUEST);
	feed(&request,
	     POST "Connection: Content-Length, Upgrade\r\nUpgrade: h2c\r\ncontent-length: 0\r\n"
	          "Proxy-Authorization: x\r\nAccept-Encoding: br\r\n\r\n",
	     NULL);
	rewrite_request(&request, &(struct rewriting){ .route = &route }, &headers, &used);
	http1_add_request(&out, &request, &route, http_fields_of(&headers), NULL);
	ck_assert_str_eq(out.data, "POST /%2f HTTP/1.1\r\nHost: a.test\r\ncontent-length: 0\r\n"
	                           "Accept-Encoding: identity\r\n\r\n");
	http_free(&request);
}

static struct dns_answer ask(const char *name, ns_type type)
{
	auto_net_rules struct net_rules rules = two_hosts();
	unsigned char query[DNS_PACKET_MAX];
	int len = res_mkquery(ns_o_query, name, ns_c_in, type, NULL, 0, NULL, query, sizeof(query));
	struct dns_answer answer;

	for (int cut = 0; cut < len; cut++) {
		dns_answer(&rules, query, (size_t)cut, &answer);
		ck_assert(answer.len == 0 || ((HEADER *)answer.packet)->rcode == ns_r_formerr);
	}
	dns_answer(&rules, query, (size_t)len, &answer);
	ck_assert_mem_eq(answer.packet, query, 2);
	return answer;
}

START_TEST(dns_answers_from_the_rules)
{
	struct dns_answer answer = ask("X.y.B.test", ns_t_a);
	const HEADER *header = (const HEADER *)answer.packet;

	ck_assert(header->qr && header->rcode == ns_r_noerror && ntohs(header->ancount) == 1);
	ck_assert_mem_eq(answer.packet + answer.len - 4, "\x7f\x80\x00\x02", 4);
	answer = ask("a.test", ns_t_aaaa);
	ck_assert(header->rcode == ns_r_noerror && header->ancount == 0);
	answer = ask("x.a.test", ns_t_txt);
	ck_assert(header->rcode == ns_r_nxdomain && streq(answer.refused, "x.a.test"));
	answer = ask("a\\.test", ns_t_a);
	ck_assert(header->rcode == ns_r_nxdomain);
	answer = ask("1.0.128.127.in-addr.arpa", ns_t_ptr);
	ck_assert(header->rcode == ns_r_nxdomain && !answer.refused[0]);
}

START_TEST(a_hosts_file_vouches_for_a_name_and_its_address_together)
{
	static const char text[] = "10.0.0.1\tdb DB.test # old.test\n#10.0.0.2 db\n10.0.0.3 other";
	struct in6_addr first, second, third;

	ck_assert(host_address("10.0.0.1", &first) && host_address("10.0.0.2", &second) &&
	          host_address("10.0.0.3", &third));
	ck_assert(hosts_file_has(text, "db.test", &first));
	ck_assert(!hosts_file_has(text, "old.test", &first));
	ck_assert(!hosts_file_has(text, "db", &second));
	ck_assert(!hosts_file_has(text, "db", &third));
}

static void add_random_fragments(struct buf *frames, const char *text)
{
	for (char opcode = 1; *text; opcode = 0) {
		size_t len = strnlen(text, unit_random(20));

		buf_add_char(frames, (char)(opcode | (text[len] ? 0 : 0x80)));
		buf_add_char(frames, (char)len);
		buf_add(frames, text, len);
		text += len;
		if (unit_random(4) == 0)
			buf_add(frames, "\x89\x01!", 3);
	}
}

static void relay_in_pieces(const struct mask *mask, const struct buf *in, struct buf *frames,
                            struct buf *payload)
{
	struct websocket socket = { 0 };

	for (size_t at = 0, len; at < in->len; at += len) {
		len = 1 + unit_random((uint32_t)(in->len - at));
		ck_assert(websocket_relay(&socket, mask, (struct bytes){ in->data + at, len },
		                          frames, payload));
	}
	websocket_free(&socket);
}

/* A control frame in fragments, a message within a message, and a fragment of none. */
static const char *const disordered[] = { "\x09\x01!", "\x01\x03the\x81\x01!", "\x80\x01!" };

START_TEST(frames_out_of_order_cannot_be_searched)
{
	auto_buf struct buf frames = { 0 }, payload = { 0 };
	struct bytes in = { disordered[_i], strlen(disordered[_i]) };
	struct websocket socket = { 0 };
	struct mask mask = { 0 };

	ck_assert_int_eq(mask_add(&mask, "the-secret", "**********"), 0);
	ck_assert(!websocket_relay(&socket, &mask, in, &frames, &payload));
	websocket_free(&socket);
	mask_free(&mask);
}

START_TEST(a_secret_is_taken_out_of_a_message_however_it_is_cut)
{
	struct mask mask = { 0 };

	ck_assert_int_eq(mask_add(&mask, "the-secret", "**********"), 0);
	for (unsigned round = 0; round < 500; round++) {
		auto_buf struct buf in = { 0 }, masked = { 0 }, copy = { 0 };
		auto_buf struct buf logged = { 0 }, read = { 0 };

		add_random_fragments(&in, "a the-secret b the-sec");
		add_random_fragments(&in, "the-secret");
		relay_in_pieces(&mask, &in, &masked, &logged);
		relay_in_pieces(NULL, &masked, &copy, &read);
		ck_assert_str_eq(buf_str(&read), "a ********** b the-sec\n**********\n");
		ck_assert_str_eq(buf_str(&logged), buf_str(&read));
		ck_assert_mem_eq(buf_str(&copy), buf_str(&masked), masked.len);
	}
	mask_free(&mask);
}

void unit_add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, a_head_is_routed_or_refused, 0, ARRAY_LEN(heads));
	tcase_add_loop_test(tests, no_header_steers_a_request_beyond_the_rules, 0,
	                    ARRAY_LEN(steerings));
	tcase_add_test(tests, a_chunked_body_is_read_in_any_pieces);
	tcase_add_test(tests, a_request_goes_on_without_what_concerns_one_connection);
	tcase_add_test(tests, dns_answers_from_the_rules);
	tcase_add_test(tests, a_hosts_file_vouches_for_a_name_and_its_address_together);
	tcase_add_loop_test(tests, frames_out_of_order_cannot_be_searched, 0,
	                    ARRAY_LEN(disordered));
	tcase_add_test(tests, a_secret_is_taken_out_of_a_message_however_it_is_cut);
}
