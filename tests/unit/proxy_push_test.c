/* The keys `git_push` and `github`, and the reader of a push's commands. */
#include "base/text.h"
#include "proxy/git/receive_pack.h"
#include "unit.h"
#include "verdict/network/github.h"
#include "verdict/network/netrule.h"

#define ID "1111111111111111111111111111111111111111"
#define IDS ID " " ID " "
#define auto_receive_pack __attribute__((cleanup(receive_pack_free)))

static const struct {
	const char *rule, *host, *repository, *ref;
	bool allowed;
} pushes[] = {
	{ "agent/*", "git.test", "a/b", "refs/heads/agent/x/y", true },
	{ "agent/*", "git.test", "a/b", "refs/tags/agent/x", false },
	{ "agent/*", "git.test", "a/b", "refs/heads/agent/../main", false },
	{ "agent/*", "git.test", "a/b", "refs/heads/agent/x.lock", false },
	{ "*", "git.test", "a/b", "refs/heads/main", true },
	{ "*", "git.test", "a/b", "refs/notes/commits", false },
	{ "v1.2", "git.test", "a/b", "refs/heads/v1.2", true },
	{ "GIT.test  main", "git.test", "a/b", "refs/heads/main", true },
	{ "git.test main", "other.test", "a/b", "refs/heads/main", false },
	{ "git.test:8443 main", "git.test", "a/b", "refs/heads/main", false },
	{ "https://git.test/a/b.git/ main", "git.test", "a/b", "refs/heads/main", true },
	{ "git.test/a/b main", "git.test", "a/b2", "refs/heads/main", false },
	{ "git.test/a/b main", "git.test", "A/b", "refs/heads/main", false },
	{ "github.com/a/b main", "github.com", "A/b", "refs/heads/main", true },
};

START_TEST(a_push_rule_holds_host_repository_and_ref)
{
	auto_net_rules struct net_rules rules = { 0 };
	struct authority to = { .port = PORT_HTTPS };
	struct error err;

	memcpy(to.host, pushes[_i].host, strlen(pushes[_i].host));
	ck_assert_int_eq(push_rules_add(&rules.pushes, pushes[_i].rule, &err), 0);
	ck_assert_int_eq(push_rules_allow_ref(&rules.pushes,
	                                      (struct push_target){ &to, pushes[_i].repository },
	                                      pushes[_i].ref),
	                 pushes[_i].allowed);
}
END_TEST

static const char *const bad_pushes[] = {
	"yes",           "none",
	"git.test",      "github.com/a/b",
	"agent/* fix/*", "acme/shop agent/*",
	"git.test a b",  "agent/",
	"a..b",          "agent/[ab]",
	"*.test main",   "!main",
	"+main",         "-main",
	"HEAD:main",
};

START_TEST(a_push_rule_that_would_be_misread_is_rejected)
{
	struct push_rules rules = { 0 };
	struct error err;

	ck_assert_int_lt(push_rules_add(&rules, bad_pushes[_i], &err), 0);
}
END_TEST

static const char *const repositories[][2] = {
	{ "acme/shop", "acme/shop" },
	{ "acme/*", "acme/*" },
	{ "https://github.com/acme/shop.git", "acme/shop" },
	{ "git@github.com:acme/a.js.git", "acme/a.js" },
	{ "github.com/acme/shop/", "acme/shop" },
	{ "acme" },
	{ "*/*" },
	{ "acme/.." },
	{ "acme/shop/issues" },
	{ "gitlab.com/acme" },
	{ "acme/a acme/b" },
};

START_TEST(a_repository_is_read_from_its_name_or_url)
{
	auto_free char *name = github_repository_parse(repositories[_i][0]);

	ck_assert_pstr_eq(name, repositories[_i][1]);
}
END_TEST

static const char *const shut_targets[] = {
	"/repos/acme/shop/../../other/x/issues",
	"/repos/acme/shop/issues/../hooks",
	"/repos/acme/shop/issues/%252e%252e/hooks",
	"/repos/acme/shop/issues/..%2f..%2f..%2fother",
	"/repos/acme/shop/issuesx",
	"/repos/acme/shop/",
	"/repos/acme/%2e%2e/issues",
	"/repos/acme2/shop/issues",
	"/reposacme/shop",
	"/repos/acme/shop/actions/variables",
};

START_TEST(github_opens_no_other_route)
{
	ck_assert(github_allows("acme/*", GITHUB_API_HOST, "GET",
	                        "/repos/acme/shop/compare/a...b?x=/../"));
	ck_assert(!github_allows("acme/*", GITHUB_API_HOST, "GET", shut_targets[_i]));
}
END_TEST

static void add_packet(struct buf *out, const char *line)
{
	buf_printf(out, "%04zx%s", strlen(line) + 4, line);
}

/* Lines, and how many refs they have; -1 if they are malformed. */
static const struct {
	const char *lines[8];
	int refs;
} bodies[] = {
	{ { "shallow " ID, IDS "refs/heads/a\n", IDS "refs/tags/b" }, 2 },
	{ { "push-cert", "\n", IDS "refs/heads/a\n", "-----BEGIN PGP SIGNATURE-----\n",
	    IDS "refs/heads/b\n", "push-cert-end\n", IDS "refs/heads/c" },
	  3 },
	{ { "push-cert", "\n", "11",
	    "11111111111111111111111111111111111111 " ID " refs/heads/a\n" },
	  -1 },
	{ { "push-cert", "\n" IDS "refs/heads/a\n" }, -1 },
	{ { IDS "refs/heads/a\n" IDS "refs/heads/b\n" }, -1 },
	{ { ID "x" ID "xrefs/heads/a" }, -1 },
	{ { IDS "HEAD" }, -1 },
	{ { "shallow " ID " " IDS "refs/heads/a" }, -1 },
	{ { "" }, -1 },
};

START_TEST(every_command_is_found_or_the_body_is_malformed)
{
	auto_receive_pack struct receive_pack found = { 0 };
	auto_buf struct buf body = { 0 };

	for (const char *const *line = bodies[_i].lines; *line; line++)
		add_packet(&body, *line);
	buf_add_str(&body, "0000");
	receive_pack_feed(&found, buf_bytes(&body));
	ck_assert_int_ne(found.phase, RECEIVE_PACK_READING);
	ck_assert_int_eq(found.phase == RECEIVE_PACK_WHOLE ? (int)found.refs.len : -1,
	                 bodies[_i].refs);
}
END_TEST

START_TEST(a_list_without_end_is_refused_at_the_limit)
{
	auto_receive_pack struct receive_pack found = { 0 };
	auto_buf struct buf packet = { 0 };
	size_t fed = 0;

	add_packet(&packet, IDS "refs/heads/a");
	for (; found.phase == RECEIVE_PACK_READING; fed += packet.len)
		receive_pack_feed(&found, buf_bytes(&packet));
	ck_assert_ptr_nonnull(strstr(found.fault, "push fewer"));
	ck_assert_uint_lt(fed - RECEIVE_PACK_BYTES_MAX, packet.len);
}
END_TEST

void unit_add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, a_push_rule_holds_host_repository_and_ref, 0, ARRAY_LEN(pushes));
	tcase_add_loop_test(tests, a_push_rule_that_would_be_misread_is_rejected, 0,
	                    ARRAY_LEN(bad_pushes));
	tcase_add_loop_test(tests, a_repository_is_read_from_its_name_or_url, 0,
	                    ARRAY_LEN(repositories));
	tcase_add_loop_test(tests, github_opens_no_other_route, 0, ARRAY_LEN(shut_targets));
	tcase_add_loop_test(tests, every_command_is_found_or_the_body_is_malformed, 0,
	                    ARRAY_LEN(bodies));
	tcase_add_test(tests, a_list_without_end_is_refused_at_the_limit);
}
