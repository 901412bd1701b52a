/* What a container gets of tools' settings, and which files count as their package's. */
#include "base/text.h"
#include "container/image/package_digests.h"
#include "policy/tool_settings.h"
#include "unit.h"

#define DIGEST_OF_A "0cc175b9c0f1b6a831c399e269772661"

/* A file's name, its text, and what is shown. */
static const char *const cases[][3] = {
	{ ".npmrc",
	  "//r.test/:_authToken=SECRET\nregistry = https://me:SECRET@r.test/ ; SECRET\r\n"
	  "  _auth=SECRET\n@a:registry=https://SECRET@a.test\n  //a.test/:_password=SECRET\n"
	  "#registry=SECRET",
	  "registry = https://r.test/\n@a:registry=https://a.test\n" },
	{ ".config/pip/pip.conf",
	  "[global]\nproxy = me:SECRET@proxy\nextra-index-url =\n  https://me:SECRET@a.test/x\n"
	  "  https://b.test/x?token=SECRET\nclient-cert =\n  SECRET\n[list]\nformat = SECRET\n",
	  "[global]\nextra-index-url =\n  https://a.test/x\n  https://b.test/x\n" },
	{ ".config/uv/uv.toml",
	  "extra-index-url = [\n\"https://me:SECRET@a.test\",\n]\nother = [\n\"SECRET\",\n]\n"
	  "[[index]]\nurl = 'https://me:SECRET@b.test'\npassword = 'SECRET'\n[[index]]\nname = "
	  "'c'\n",
	  "extra-index-url = [\n\"https://a.test\",\n]\n[[index]]\nurl = 'https://b.test'\n"
	  "[[index]]\nname = 'c'\n" },
	{ ".cargo/config.toml",
	  "[env]\nindex = \"SECRET\"\n[registries.a]\n  token = \"SECRET\"\n"
	  "  index = \"sparse+https://me:SECRET@a.test/\"\n[registry]\ntoken = \"SECRET\"\n",
	  "[registries.a]\n  index = \"sparse+https://a.test/\"\n" },
	{ ".bunfig.toml", "[install]\nregistry = { url = \"https://a.test\", token = \"SECRET\" }",
	  "" },
	{ ".yarnrc.yml",
	  "npmRegistryServer: \"https://a.test\"\nnpmAuthToken: SECRET\nnpmScopes:\n  a:\n"
	  "    npmRegistryServer: https://b.test\n    npmAuthToken: SECRET\n",
	  "npmRegistryServer: \"https://a.test\"\n" },
	{ ".condarc", "channels:\n- https://a.test/t/SECRET/main\n- b\nproxy_servers:\n- SECRET\n",
	  "channels:\n- https://a.test/main\n- b\n" },
	{ ".npmrc",
	  "registry=https://a.test/x7Kq2mPz9LwB4tRe/me/\n@a:registry=https://b.test/?code=SECRET\n"
	  "@b:registry=https://c.test/auth/3f2b8c1e-9d4a-4e7b-a1c5-0b6d2e8f7a93/npm\n"
	  "@c:registry=https://d.test/MyCompanyPackages/cuda12-py311-x86_64/",
	  "registry=https://a.test/me/\n@a:registry=https://b.test/\n"
	  "@b:registry=https://c.test/auth/npm\n"
	  "@c:registry=https://d.test/MyCompanyPackages/cuda12-py311-x86_64/\n" },
	{ ".config/uv/uv.toml",
	  "extra-index-url = ['https://a.test?token=SECRET','https://b.test?token=SECRET']",
	  "extra-index-url = ['https://a.test','https://b.test']\n" },
	{ ".codex/config.toml", "developer_instructions = 'https://a.test/t/x7Kq2mPz9LwB4tRe?a'",
	  "developer_instructions = 'https://a.test/t/x7Kq2mPz9LwB4tRe?a'\n" },
	{ ".config/go/env",
	  "GOAUTH=SECRET\nGOPROXY=https://a:SECRET@a.test,https://b:SECRET@b.test|direct",
	  "GOPROXY=https://a.test,https://b.test|direct\n" },
	{ ".config/go/env",
	  "GOPROXY=a:SECRET@a.test:8443/go,b.test/x7Kq2mPz9LwB4tRe/go|SECRET@c.test,off",
	  "GOPROXY=a.test:8443/go,b.test/go|c.test,off\n" },
	{ ".config/mise/config.toml", "[env]\nnode = 'SECRET'\n[tools]\nnode = '22'\n",
	  "[tools]\nnode = '22'\n" },
	{ ".m2/settings.xml",
	  "<server><password>SECRET</password></server><!-- <mirror><id>SECRET</id></mirror> -->"
	  "<mirror><name>SECRET</name><id>a</id><url>https://me:SECRET@a.test</url></mirror>",
	  "<settings><mirrors>\n<mirror><id>a</id><url>https://a.test</url></mirror>\n"
	  "</mirrors></settings>\n" },
	{ ".codex/config.toml",
	  "model = \"a # b\" # SECRET\nother = \"\"\"\nmodel = 'SECRET' \\\"\"\"\nmodel = "
	  "'SECRET'\n\"\"\"\n"
	  "developer_instructions = '''\n# {a}\n\n[b]''' # SECRET\npersonality = '{c}'\n"
	  "approval_policy = { a = 'SECRET' }\n[profiles.a]\nmodel = 'SECRET'\n[tui]\ntheme = "
	  "'d'\n",
	  "model = \"a # b\"\ndeveloper_instructions = '''\n# {a}\n\n[b]'''\npersonality = '{c}'\n"
	  "[tui]\ntheme = 'd'\n" },
	{ ".claude/settings.json",
	  "{\"model\": \"a\", \"env\": {\"model\": \"SECRET\"}, \"theme\": {\"a\": \"SECRET\"}, "
	  "\"\": {\"model\": \"SECRET\"}, \"permissions\": {\"deny\": [\"b\"], \"c\": \"SECRET\"}}",
	  "{\"model\": \"a\", \"permissions\": {\"deny\": [\"b\"]}}" },
	{ ".claude.json", "{\"theme\": SECRET", "{}" },
};

START_TEST(named_keys_stay_without_logins)
{
	auto_buf struct buf shown = { 0 };

	tool_settings_filter(tool_settings_find(cases[_i][0]), cases[_i][1], &shown);
	ck_assert_str_eq(buf_str(&shown), cases[_i][2]);
}

START_TEST(no_order_of_lines_shows_a_login)
{
	static const char *const lines[] = {
		"[global]",         "registry=https://me:SECRET@a.test",
		"index-url =",      "//a.test/:_auth=SECRET",
		"token = SECRET",   "# SECRET",
		"password: SECRET", "",
		"[registries.a]",   "index = 'x'",
	};
	unsigned seed = (unsigned)_i;

	for (int round = 0; round < 500; round++) {
		auto_buf struct buf text = { 0 };
		auto_buf struct buf shown = { 0 };

		for (int i = 0; i < 12; i++)
			buf_printf(&text, "%*s%s\n", rand_r(&seed) % 3, "",
			           lines[(size_t)rand_r(&seed) % ARRAY_LEN(lines)]);
		tool_settings_filter(tool_settings_find(cases[_i][0]), text.data, &shown);
		ck_assert_msg(!strstr(buf_str(&shown), "SECRET"), "%s", text.data);
	}
}

START_TEST(a_proxy_in_a_variable_needs_no_scheme)
{
	auto_buf struct buf shown = { 0 };

	tool_settings_strip_variable("GOPROXY", "a:SECRET@a.test,direct", &shown);
	ck_assert_str_eq(buf_str(&shown), "a.test,direct");
}

START_TEST(only_recorded_digests_match)
{
	struct package_digests digests = { 0 };
	const struct bytes a = { "a", 1 };

	package_digests_add_dpkg(&digests, "Conffiles:\n /etc/a b " DIGEST_OF_A " obsolete\n"
	                                   " /etc/new newconffile\nDescription: x\n"
	                                   " /etc/described " DIGEST_OF_A "\n");
	package_digests_add_ucf(&digests, DIGEST_OF_A "  /etc/php/x\n" DIGEST_OF_A "  /etc/db\n",
	                        "/etc/php");
	package_digests_sort(&digests);
	ck_assert(package_digests_match(&digests, "/etc/a b", a));
	ck_assert(package_digests_match(&digests, "/etc/php/x", a));
	ck_assert(!package_digests_match(&digests, "/etc/a b", (struct bytes){ "b", 1 }));
	ck_assert(!package_digests_match(&digests, "/etc/a", a));
	ck_assert(!package_digests_name(&digests, "/etc/new"));
	ck_assert(!package_digests_name(&digests, "/etc/described"));
	ck_assert(!package_digests_name(&digests, "/etc/db"));
	package_digests_free(&digests);
}

void unit_add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, named_keys_stay_without_logins, 0, ARRAY_LEN(cases));
	tcase_add_loop_test(tests, no_order_of_lines_shows_a_login, 0, ARRAY_LEN(cases));
	tcase_add_test(tests, a_proxy_in_a_variable_needs_no_scheme);
	tcase_add_test(tests, only_recorded_digests_match);
}
