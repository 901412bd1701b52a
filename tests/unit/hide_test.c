/* The patterns of `hide`, the names and contents of its default, and the search's limits. */
#include <fcntl.h>
#include <regex.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/contract.h"
#include "base/dir.h"
#include "base/fd.h"
#include "container/hide/credentials.h"
#include "container/hide/hide.h"
#include "container/hide/homes.h"
#include "policy.h"

static char top[32];

static void enter_top(void)
{
	snprintf(top, sizeof(top), "/tmp/hide_test.XXXXXX");
	ck_assert(mkdtemp(top) && chdir(top) == 0);
}

static void remove_top(void)
{
	ck_assert_int_eq(dir_remove(AT_FDCWD, top), 0);
}

static void put(const char *path, const char *text)
{
	auto_free char *dir = xasprintf("./%.*s", (int)(path_name(path) - path), path);

	ck_assert_int_eq(dir_create(AT_FDCWD, dir, 0755), 0);
	unlink(path);
	ck_assert_int_eq(file_create(AT_FDCWD, path, 0644, text), 0);
}

static struct hide_spec spec_of_top(void)
{
	struct hide_spec spec = { .home = "/nonexistent",
		                  .uid = geteuid(),
		                  .names_max = HIDE_NAMES_MAX };

	strv_add(&spec.tops, top);
	return spec;
}

/* Those that exist. */
static void find_hidden(const struct hide_spec *spec, struct strv *paths)
{
	auto_close int fd = open(top, O_PATH | O_CLOEXEC);
	auto_strv struct strv all = { 0 };
	struct error err;
	struct stat st;

	ck_assert_msg(hide_find(spec, top, fd, &all, &err) == 0, "%s", err.text);
	for (size_t i = 0; i < all.len; i++)
		if (lstat(all.items[i], &st) == 0)
			strv_add(paths, all.items[i]);
}

static const struct {
	const char *pattern;
	const char *path;
	bool is_hidden;
} pattern_cases[] = {
	{ "key", "key", true },
	{ "key", "a/key", false },
	{ "key", "key/a", true },
	{ "*.pem", "a/b/c.pem", true },
	{ "*.pem", ".pem", true },
	{ "a/*.pem", "a/b/c.pem", false },
	{ "a/*.pem", "b/a/c.pem", false },
	{ "**/key", "key", true },
	{ "**/key", "a/b/key", true },
	{ "**/key", "a/monkey", false },
	{ "a/**/key", "a/key", true },
	{ "a/**", "a", false },
	{ "a/**", "a/b/c", true },
	{ "a/**.db", "a/b/c.db", true },
	{ "a\\*", "b/a*", false },
	{ "a\\*", "a*", true },
	{ "k[ae]y", "a/key", true },
};

START_TEST(a_pattern_hides_what_the_manual_says)
{
	auto_free char *path = xasprintf("/w[1]/%s", pattern_cases[_i].path);
	auto_strv struct strv patterns = { 0 };
	auto_strv struct strv globs = { 0 };

	strv_add(&patterns, pattern_cases[_i].pattern);
	hide_add_relative(&globs, "/w[1]", &patterns);
	ck_assert_int_eq(hide_covers(&globs, path), pattern_cases[_i].is_hidden);
}

/* Makes the same random pattern as a glob and as a regular expression. */
static void make_pattern(struct buf *glob, struct buf *regex)
{
	static const char *const parts[][2] = {
		{ "a", "a" },       { "b", "b" },    { "ab", "ab" },     { "*", "[^/]+" },
		{ "a*", "a[^/]*" }, { "?", "[^/]" }, { "a**b", "a.*b" }, { "**b", ".*b" },
	};

	buf_add_str(regex, "^");
	for (uint32_t left = 2 + unit_random(2); left > 0; left--) {
		const char *const *part = parts[unit_random(ARRAY_LEN(parts))];
		bool is_deep = left > 1 && unit_random(3) == 0;

		buf_printf(glob, "%s%s", is_deep ? "**" : part[0], left > 1 ? "/" : "");
		buf_printf(regex, "%s%s", is_deep ? "(.*/)?" : part[1],
		           left > 1 && !is_deep ? "/" : "");
	}
	buf_add_str(regex, "(/|$)");
}

START_TEST(a_search_hides_just_the_files_that_a_regular_expression_matches)
{
	static const char *const names[] = { "a", "b", "ab", "c" };
	auto_strv struct strv files = { 0 };
	struct error err;

	for (int i = 0; i < 40; i++) {
		strv_push(&files,
		          xasprintf("%s/%s/%s/%s", names[unit_random(4)], names[unit_random(4)],
		                    names[unit_random(4)], names[unit_random(4)]));
		put(files.items[i], "");
	}
	for (int round = 0; round < 200; round++) {
		auto_hide_spec struct hide_spec spec = spec_of_top();
		auto_strv struct strv hidden = { 0 };
		auto_buf struct buf glob = { 0 };
		auto_buf struct buf text = { 0 };
		regex_t regex;

		make_pattern(&glob, &text);
		strv_add(&spec.patterns, glob.data);
		/* Without a search, hide_find() makes its own. */
		ck_assert(round % 2 || hide_search(&spec, &err) == 0);
		find_hidden(&spec, &hidden);
		ck_assert_int_eq(regcomp(&regex, text.data, REG_EXTENDED | REG_NOSUB), 0);
		for (size_t i = 0; i < files.len; i++)
			ck_assert_msg(hide_covers(&hidden, files.items[i]) ==
			                      (regexec(&regex, files.items[i], 0, NULL, 0) == 0),
			              "%s and %s", glob.data, files.items[i]);
		regfree(&regex);
	}
}

#define KEY "-----BEGIN PRIVATE KEY-----\nMC4CAQAw\n-----END PRIVATE KEY-----\n"
#define CERTIFICATE "-----BEGIN CERTIFICATE-----\nMIIB\n-----END CERTIFICATE-----\n"

static const struct {
	const char *name;
	const char *content;
	bool is_credential;
} file_cases[] = {
	{ ".env.production", "", true },
	{ ".ENV", "", true },
	{ ".env-old", "", true },
	{ ".env~", "", true },
	{ ".env.c", "", true },
	{ "prod.env", "", true },
	{ "app.env.bak", "", true },
	{ ".envrc", "", true },
	{ ".env.example.com", "", true },
	{ ".env.example", "", false },
	{ ".env.local.sample", "", false },
	{ "example.env", "", false },
	{ "process.env.d.ts", "", false },
	{ ".envelope", "", false },
	{ ".env", "", true },
	{ "env.py", "", false },
	{ "environment.yml", "name: a", false },
	{ ".npmrc", "", true },
	{ ".yarnrc.yml", "npmAuthToken: a", true },
	{ ".yarnrc.yml", "nodeLinker: pnp", false },
	{ "pip.conf", "index-url = https://a:b@c/", true },
	{ "pip.conf", "index-url = https://c/a@b", false },
	{ "id_ed25519", "", true },
	{ "id_ed25519.pub", "ssh-ed25519 AAAA", false },
	{ "server.pem", CERTIFICATE KEY, true },
	{ "server.pem", CERTIFICATE, false },
	{ "deploy", "-----BEGIN OPENSSH PRIVATE KEY-----\r\nb3Bl", true },
	{ "shop-1234.json", "{\"k\": \"-----BEGIN PRIVATE KEY-----\\nMIIE\"}", true },
	{ "backup.asc", "-----BEGIN PGP PRIVATE KEY BLOCK-----\n\nlQ", true },
	{ "notes.txt", "It starts with -----BEGIN PRIVATE KEY----- and so on.", false },
	{ "master.key", "0123abcd", true },
	{ "verify.key", "-----BEGIN PUBLIC KEY-----\nMC", false },
	{ "truststore.jks", "", false },
	{ ".npmrc.bak", "", true },
	{ ".netrc~", "", true },
	{ "credentials.json.old", "", true },
	{ "client.p12.orig", "", true },
	{ ".env.example.bak", "", false },
	{ "main.c.orig", "", false },
	{ "notes.bak", KEY, true },
	{ "shop.example.com", KEY, true },
	{ "deploy.2024", KEY, true },
	{ "server.rsa", KEY, true },
	{ "wg0.conf", "[Interface]\nPrivateKey = aGk=", true },
	{ "signer.json", "{\"kty\": \"OKP\", \"x\": \"a\", \"d\": \"b\"}", true },
	{ "jwks.json", "{\"kty\": \"OKP\", \"x\": \"a\"}", false },
	{ "prod-env", "export API_TOKEN='a1'", true },
	{ "env", "DATABASE_URL=postgres://a:b@c/d", true },
	{ "env.json", "{\"DB_PASSWORD\": \"a\"}", true },
	{ "env", "export PATH=/a:$PATH API_TOKEN=$1", false },
	{ "with_env", "#!/bin/sh\nAPI_TOKEN=test exec $1", false },
	{ "env.tfstate", "", true },
	{ "env.yml", "dependencies: [tokenizers=1]", false },
	{ "key.properties", "storePassword=a", true },
	{ "local.properties", "sdk.dir=/opt/sdk", false },
	{ "prod.tfvars.json", "{\"db_password\": \"a\"}", true },
};

START_TEST(a_file_is_judged_by_its_name_and_content)
{
	const char *content = file_cases[_i].content;
	enum credential_name kind = credential_file_name("/project", file_cases[_i].name);

	ck_assert_msg(credential_judge(kind, (struct bytes){ content, strlen(content) }) ==
	                      file_cases[_i].is_credential,
	              "%s", file_cases[_i].name);
}

START_TEST(a_tree_past_the_limit_is_refused_until_the_remedy_is_taken)
{
	auto_hide_spec struct hide_spec spec = spec_of_top();
	struct error err;

	for (int i = 0; i < 20; i++) {
		auto_free char *path = xasprintf("data/%d", i);

		put(path, "");
	}
	spec.names_max = 10;
	if (_i > 0)
		strv_add(_i == 1 ? &spec.patterns : &spec.shown, "data");
	ck_assert_int_eq(hide_search(&spec, &err), _i > 0 ? 0 : -EINVAL);
	if (_i == 0)
		assert_has(err.text, "over 10 names); name its large directories in `hide`");
}

START_TEST(a_key_is_found_among_many_files_of_other_kinds)
{
	auto_hide_spec struct hide_spec spec = spec_of_top();
	auto_strv struct strv hidden = { 0 };

	for (int i = 0; i < 300; i++) {
		auto_free char *path = xasprintf("%d.%s", i, i % 2 ? "pdf" : "txt");

		put(path, "");
	}
	put("deploy", KEY);
	put("shop-1234.json", KEY);
	put("key.txt", KEY);
	find_hidden(&spec, &hidden);
	assert_list(&hidden, "deploy|key.txt|shop-1234.json");
}

/* Cargo refuses to build if a file of a vendored crate is missing. */
START_TEST(a_vendored_crate_keeps_its_keys)
{
	auto_hide_spec struct hide_spec spec = spec_of_top();
	auto_strv struct strv hidden = { 0 };

	put("vendor/tls/.cargo-checksum.json", "{}");
	put("vendor/tls/tests/identity.p12", "");
	put("vendor/tls/server.key", KEY);
	put("vendor/own/server.key", KEY);
	find_hidden(&spec, &hidden);
	assert_list(&hidden, "vendor/own/server.key");
}

START_TEST(too_many_hidden_paths_are_refused)
{
	auto_hide_spec struct hide_spec spec = spec_of_top();
	struct error err;

	put("many/0", "");
	for (int i = 1; i <= 50000; i++) {
		auto_free char *path = xasprintf("many/%d", i);

		ck_assert_int_eq(link("many/0", path), 0);
	}
	strv_add(&spec.patterns, "many/*");
	ck_assert_int_eq(hide_search(&spec, &err), -EINVAL);
	assert_has(err.text, "(the limit is 50000, in 4 MiB)");
}

START_TEST(links_that_loop_end_the_search)
{
	auto_hide_spec struct hide_spec spec = spec_of_top();
	auto_strv struct strv hidden = { 0 };
	struct error err;

	put("real/key", "");
	put("real/other", "");
	ck_assert(symlink(".", "self") == 0 && symlink("real", "conf") == 0 &&
	          symlink("loop", "loop") == 0);
	strv_add(&spec.patterns, "*/*/**/conf/key");
	strv_add(&spec.patterns, "s**/l**/x");
	ck_assert_int_eq(hide_search(&spec, &err), 0);
	find_hidden(&spec, &hidden);
	assert_list(&hidden, "real/key");
}

static const struct {
	const char *script;
	bool is_current;
} change_cases[] = {
	{ "echo more >>a/b/main.c; touch node_modules/new", true },
	{ "touch a/b/.env", false },
	{ "echo more >>a/b/ca.pem", false },
	{ "git rm -q --cached part/a/fixture.key", false },
	{ "touch a/.env/pyvenv.cfg", false },
	{ "git init -q part/a/b", false },
	{ "touch ../elsewhere/target", false },
};

static void run(const char *script)
{
	ck_assert_msg(system(script) == 0, "%s", script); /* NOLINT(cert-env33-c) */
}

static struct hide_spec spec_of_part(void)
{
	struct hide_spec spec = spec_of_top();

	spec.takes_stamps = true;
	strv_free(&spec.tops);
	strv_push(&spec.tops, xasprintf("%s/part", top));
	return spec;
}

START_TEST(a_search_is_current_until_something_that_it_has_read_changes)
{
	auto_free char *change =
		xasprintf("%s%s", text_after(change_cases[_i].script, "git") ? "" : "cd part; ",
	                  change_cases[_i].script);
	auto_hide_spec struct hide_spec searched = { 0 };
	auto_hide_spec struct hide_spec fresh = spec_of_part();
	struct error err;

	run("mkdir -p elsewhere part/a/b part/a/.env part/node_modules; git init -q; cd part; "
	    "touch a/b/main.c a/b/ca.pem a/fixture.key; git add a/fixture.key; "
	    "ln -s ../elsewhere/target .npmrc");
	/* A search vouches for nothing that changed in the clock's present tick. */
	while (!searched.stamps.is_complete) {
		hide_spec_free(&searched);
		searched = spec_of_part();
		ck_assert_int_eq(hide_search(&searched, &err), 0);
	}
	run(change);
	ck_assert_int_eq(hide_is_current(&searched, &fresh), change_cases[_i].is_current);
}

static const char *const claude_cases[][2] = {
	{ "Read(.env)", "**/.env" },
	{ "Read(./.env)", ".env" },
	{ "Read(./.env.*)", ".env.*" },
	{ "Read(./secrets/**)", "secrets/**" },
	{ "Read(secrets/**)", "**/secrets/**" },
	{ "Read(config/prod.yml)", "config/prod.yml" },
	{ "Read(/config/keys)", "//config/keys|config/keys" },
	{ "Read(/lib/**)", "lib/**" },
	{ "Read(//srv/keys/**)", "//srv/keys/**" },
	{ "Read(~/.aws/**)", "~/.aws/**" },
	{ "Read($HOME/notes)", "~/notes" },
	{ "Read(./~/a)", "\\~/a" },
	{ "Read(../other/a)", "//**/other/a" },
	{ "Read(./my notes)", "my\\ notes" },
	{ "Read(./a.{b,c})", "a.b|a.c|a.{b,c}" },
	{ "Grep(./private)", "private" },
	{ "Read", "**" },
	{ "ReadOutside(~/notes)", "~/notes" },
	{ "ReadOutside(~/my notes)", "~/my\\ notes" },
	{ "ReadOutside(./private)", "private" },
	{ "Grep", "" },
};

START_TEST(a_read_deny_becomes_hide)
{
	auto_free char *text = xasprintf("[default]\ndeny = %s\n", claude_cases[_i][0]);
	auto_policy struct policy *policy = parsed(text);
	auto_profile struct profile *profile = resolved(policy);
	auto_free char *again = printed(policy);
	auto_profile struct profile *reloaded = profile_of(again);

	assert_list(&profile->hide, claude_cases[_i][1]);
	assert_list(&reloaded->hide, claude_cases[_i][1]);
}

START_TEST(a_space_hides_each_word_too_unless_it_is_escaped)
{
	auto_profile struct profile *profile =
		profile_of("[default]\nhide = a b *, c\\ d\nshow = e f\n");

	assert_list(&profile->hide, "a|a b *|b|c\\ d");
	assert_list(&profile->show, "e f");
}

START_TEST(inherit_no_drops_show)
{
	auto_profile struct profile *profile =
		profile_of("[default]\nshow = a\n[user ann]\ninherit = no\nshow = %h/b\n");

	assert_list(&profile->show, "~/b");
}

/* This takes the place of the name service, in which all users have this home. */
static char directory_home[64];

const char *homes_look_up(uid_t uid)
{
	(void)uid;
	return directory_home;
}

/* As on NFS, the supervisor is refused where the account is not. */
static void search_without(const char *closed, struct hide_spec *spec)
{
	bool is_root = geteuid() == 0;
	struct error err;

	spec->uid = NOBODY - 1;
	ck_assert(chmod(".", 0755) == 0 && chmod(closed, 0) == 0);
	ck_assert(!is_root || seteuid(NOBODY) == 0);
	ck_assert_msg(hide_search(spec, &err) == 0, "%s", err.text);
	ck_assert(!is_root || seteuid(0) == 0);
	ck_assert_int_eq(chmod(closed, 0755), 0);
	ck_assert_uint_eq(spec->searched.len, 0);
}

static const struct {
	const char *closed;
	const char *home;
	const char *hidden;
} closed_cases[] = {
	{ "a", "/b/ann", "b/ann/.mailrc|c/bob/.mailrc|c/bob/.profile" },
	{ "c", "/b/ann", "b/ann/.mailrc|c/bob/.mailrc|c/bob/.profile" },
	{ "b/ann", "/b/ann", "b/ann/.mailrc|c/bob/.mailrc|c/bob/.profile" },
	{ ".", "", ".mailrc|c/bob/.mailrc|c/bob/.profile" },
	{ "c", "/elsewhere", "c/bob/.mailrc|c/bob/.profile" },
};

START_TEST(a_home_is_known_where_the_supervisor_cannot_search)
{
	static const char *const files[] = { ".mailrc",        "a/.mailrc",      "b/ann/.mailrc",
		                             "c/bob/.mailrc",  "c/bob/.profile", "c/dots/.git/x",
		                             "c/dots/.profile" };
	auto_hide_spec struct hide_spec spec = spec_of_top();
	auto_strv struct strv hidden = { 0 };
	auto_free char *closed = xasprintf("%s/%s", top, closed_cases[_i].closed);

	for (size_t i = 0; i < ARRAY_LEN(files); i++)
		put(files[i], "");
	snprintf(directory_home, sizeof(directory_home), "%s%s", top, closed_cases[_i].home);
	search_without(closed, &spec);
	directory_home[0] = '\0'; /* A view's maker has no name service. */
	find_hidden(&spec, &hidden);
	assert_list(&hidden, closed_cases[_i].hidden);
}

void unit_add_tests(TCase *tests)
{
	tcase_add_checked_fixture(tests, enter_top, remove_top);
	tcase_add_loop_test(tests, a_pattern_hides_what_the_manual_says, 0,
	                    ARRAY_LEN(pattern_cases));
	tcase_add_test(tests, a_search_hides_just_the_files_that_a_regular_expression_matches);
	tcase_add_loop_test(tests, a_file_is_judged_by_its_name_and_content, 0,
	                    ARRAY_LEN(file_cases));
	tcase_add_loop_test(tests, a_tree_past_the_limit_is_refused_until_the_remedy_is_taken, 0,
	                    3);
	tcase_add_loop_test(tests, a_search_is_current_until_something_that_it_has_read_changes, 0,
	                    ARRAY_LEN(change_cases));
	tcase_add_test(tests, a_key_is_found_among_many_files_of_other_kinds);
	tcase_add_test(tests, a_vendored_crate_keeps_its_keys);
	tcase_add_test(tests, too_many_hidden_paths_are_refused);
	tcase_add_loop_test(tests, a_home_is_known_where_the_supervisor_cannot_search, 0,
	                    ARRAY_LEN(closed_cases));
	tcase_add_test(tests, links_that_loop_end_the_search);
	tcase_add_loop_test(tests, a_read_deny_becomes_hide, 0, ARRAY_LEN(claude_cases));
	tcase_add_test(tests, a_space_hides_each_word_too_unless_it_is_escaped);
	tcase_add_test(tests, inherit_no_drops_show);
}
