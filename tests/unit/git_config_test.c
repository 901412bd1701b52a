/* Git's configuration files: how they are read, and what they are without credentials. */
#include <stdio.h>
#include <sys/mman.h>

#include "base/fd.h"
#include "base/text.h"
#include "git/config.h"
#include "git/credentials.h"
#include "unit.h"

/* The second is NULL where the text stays as it is. */
static const char *const cases[][2] = {
	{ "url = https://me:SECRET@host/a.git", "url = https://host/a.git" },
	{ "pushURL=https://SECRET@host/a@b", "pushurl = https://host/a@b" },
	{ "url = https://me@example.org:SECRET@host:8443/a", "url = https://host:8443/a" },
	{ "url = https://me:SEC/RET=@host/a", "url = https://host/a" },
	{ "url = \"https://me:SEC#RET@host/a b\" ; old", "url = \"https://host/a b\"; old" },
	{ "url = https:/\\\n/me:SEC\"RE\"T@host\r\n", "url = https://host\r\n" },
	{ "url = hg::http://me:SECRET@host", "url = hg::http://host" },
	{ "url = https://mirror/https://SECRET@host", "url = https://mirror/https://host" },
	{ "url = https://host/lfs?private_token=SECRET", "url = https://host/lfs" },
	{ "url = ssh://git:SECRET@host/a", "url = ssh://git@host/a" },
	{ "url = git:SECRET@host:a", "url = git@host:a" },
	{ "remote = https://x:SECRET@host/a", "remote = https://host/a" },
	{ "proxy = me:SECRET@proxy:3128", "proxy = proxy:3128" },
	{ "proxy = socks5://me:SECRET@proxy", "proxy = socks5://proxy" },
	{ "[url \"https://SECRET@host/\"] insteadOf = h:",
	  "[url \"https://host/\"] insteadOf = h:" },
	{ "[lfs \"https://a:SECRET@host/\"]", "[lfs \"https://host/\"]" },
	{ "[http \"https://host/\"]extraheader = X-Pass: SECRET", "[http \"https://host/\"]" },
	{ "helper = \"!f() { echo password=SECRET; }; f\"", "" },
	{ "helper = !printf %s SECRET", "" },
	{ "username = 0123456789abcdef0123456789abcdef01234567", "" },
	{ "smtpPass = SECRET\nsmtpUser = me", "\nsmtpUser = me" },
	{ "token = SECRET\noauth-token = SECRET\napiKey = SECRET\npassword = SECRET", "\n\n\n" },
	{ "[alias]pr = !curl -H 'Authorization: token SECRET' x", "[alias]" },
	{ "[alias]a = !curl -s -u me:SECRET x\nb = !curl -H 'X-Api-Key: SECRET' x", "[alias]\n" },
	{ "[alias]a = !GH_PAT=SECRET gh", "[alias]" },
	{ "args = --secret_access_key SECRET", "" },
	{ "url = https://host/a?b=c&auth=SECRET", "url = https://host/a" },
	{ "[format]pretty = %h %(trailers:key=Fixes,key=Closes)", NULL },
	{ "[alias]up = push -u origin a:b\npr = !curl -u $LOGIN x", NULL },
	{ "sshCommand = sshpass -p SECRET ssh", "" },
	{ "# url = https://me:SECRET@host\n;\tproxy = me:SECRET@host", "\n" },
	{ "#smtpPass = SECRET", "" },
	{ "token = \"SECRET\n[url \"https://SECRET@host\n", "\n\n" },
	{ "url = git@host:a/b.git", NULL },
	{ "url = ssh://git@host:22/a\nurl = git+ssh://git@host/a", NULL },
	{ "url = https://host:8443/@scope/a\nurl = http://[::1]/a@b\nurl = ../a@b", NULL },
	{ "helper = store --file=x\nhelper = osxkeychain\nhelper =", NULL },
	{ "helper = !/usr/bin/gh auth git-credential\nusername = me", NULL },
	{ "email = me@example.org\nsigningKey = ABCD\naskPass = /bin/ask\nsingleKey = true", NULL },
	{ "sslCertPasswordProtected\ncookieFile = c\n# The token comes from the keyring.", NULL },
	{ "[color \"status\"]header = red\n[alias]pr = !curl -H \\\"Private-Token: $T\\\" x",
	  NULL },
};

START_TEST(credentials_go_and_the_rest_stays)
{
	const char *text = cases[_i][0];
	auto_buf struct buf out = { 0 };
	bool is_changed = git_strip_config((struct bytes){ text, strlen(text) }, &out);

	ck_assert_str_eq(buf_str(&out), cases[_i][1] ?: text);
	ck_assert(is_changed == (cases[_i][1] != NULL));
}

static void add_random_value(struct buf *text)
{
	static const char *const pieces[] = { "a",    "b=c",  " ",    "\"q #;\"", "\\\n",  "\\t",
		                              "\\\"", "\\\\", "\"\"", "[d]",      "\\\r\n" };
	static const char *const ends[] = { "\n", "\r\n", " # x\\\n", ";\"\n" };

	for (uint32_t count = unit_random(8); count > 0; count--)
		buf_add_str(text, pieces[unit_random(ARRAY_LEN(pieces))]);
	buf_add_str(text, ends[unit_random(ARRAY_LEN(ends))]);
}

START_TEST(random_files_are_read_as_git_reads_them)
{
	auto_buf struct buf text = { 0 };
	auto_buf struct buf ours = { 0 };
	auto_buf struct buf theirs = { 0 };

	for (int i = 0; i < 500; i++) {
		if (i == 0 || unit_random(4) == 0)
			buf_printf(&text, "[Sec-%d \"S\\\"\\%d]\"]%s", i, i, i % 2 ? "\n" : "");
		buf_printf(&text, "%sKey%d%s=", i % 3 ? "\t" : "", i, i % 5 ? " " : "");
		add_random_value(&text);
	}

	auto_git_config struct git_config config = { .rest = buf_bytes(&text) };
	auto_close int fd = memfd_create("config", 0);
	auto_free char *command = xasprintf("git -C / config --list --file /dev/fd/%d", fd);

	while (git_config_next(&config))
		if (config.kind == GIT_CONFIG_ENTRY)
			buf_printf(&ours, "%s.%s.%s=%s\n", config.section.data,
			           config.subsection.data, config.key.data, buf_str(&config.value));
	ck_assert_int_eq(fd_write_all(fd, text.data, text.len), 0);

	FILE *git = popen(command, "re"); /* NOLINT(cert-env33-c) */

	ck_assert(git && fd_read_all(fileno(git), 1 << 20, &theirs) == 0 && pclose(git) == 0);
	ck_assert(streq(buf_str(&ours), buf_str(&theirs)));
}

void unit_add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, credentials_go_and_the_rest_stays, 0, ARRAY_LEN(cases));
	tcase_add_test(tests, random_files_are_read_as_git_reads_them);
}
