/* Our reader and writer of git's index, against indexes that git has written. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/dir.h"
#include "base/fd.h"
#include "base/text.h"
#include "git/tracked.h"
#include "unit.h"

#define GIT \
	"export GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1; git() { command git -c " \
	"user.name=a -c user.email=a@b -c init.defaultBranch=main -c protocol.file.allow=always " \
	"\"$@\"; }; set -e; "

static char top[32];

static void enter_top(void)
{
	snprintf(top, sizeof(top), "/tmp/git_index_test.XXXXXX");
	ck_assert(mkdtemp(top) && chdir(top) == 0);
}

static void remove_top(void)
{
	ck_assert_int_eq(dir_remove(AT_FDCWD, top), 0);
}

/* Runs a script, and returns its output for the caller to free. */
static char *output_of(const char *script)
{
	auto_free char *line = xasprintf(GIT "%s", script);
	FILE *pipe = popen(line, "re"); /* NOLINT(cert-env33-c) */
	struct buf out = { 0 };

	ck_assert(pipe && fd_read_all(fileno(pipe), 1 << 20, &out) == 0);
	ck_assert_msg(pclose(pipe) == 0, "failed: %.200s", script);
	return buf_take(&out);
}

static void run(const char *script)
{
	free(output_of(script));
}

static void read_index(struct git_index *index)
{
	auto_close int git_fd = open(".git", O_PATH | O_CLOEXEC);

	ck_assert_int_eq(git_index_read(git_fd, index), 0);
}

/* Adds, changes and removes random entries in one run of git. */
static void edit_randomly(void)
{
	auto_buf struct buf script = { 0 };

	buf_add_str(&script, "a=$(echo $$ | git hash-object -w --stdin); "
	                     "git update-index --index-info <<EOF\n");
	for (uint32_t count = unit_random(200); count > 0; count--)
		buf_printf(&script, "%s $a\td%u/%0*u\n", unit_random(4) ? "100644" : "0",
		           unit_random(4), 1 + 70 * (int)unit_random(3), unit_random(20));
	buf_add_str(&script, "EOF");
	run(script.data);
}

static void check_listing(void)
{
	auto_free char *expected = output_of("git ls-files --format='%(objectname) %(path)'");
	auto_git_index struct git_index index = { 0 };
	auto_buf struct buf listed = { 0 };

	read_index(&index);
	for (const struct git_entry *at = index.entries; at < index.entries + index.len; at++) {
		for (size_t i = 0; i < index.id_bytes; i++)
			buf_printf(&listed, "%02x", (unsigned char)at->head[40 + i]);
		buf_printf(&listed, " %s\n", at->path);
	}
	ck_assert(streq(buf_str(&listed), expected));
}

/* Git lists a skipped file with an S, and fsck checks the checksum. */
static void check_rewriting(void)
{
	auto_free char *expected =
		output_of("git ls-files -st | sed '/\tnew$/d; /\td1\\//s/^H/S/'");
	auto_git_index struct git_index index = { 0 };
	auto_buf struct buf written = { 0 };

	read_index(&index);
	git_index_skip(&index, "d1");
	ck_assert(git_index_skip(&index, "new") && !git_index_skip(&index, "new"));
	ck_assert(!git_index_skip(&index, "d"));
	git_index_write(&index, &written);

	auto_close int fd = open(".git/index", O_WRONLY | O_TRUNC | O_CLOEXEC);

	ck_assert_int_eq(fd_write_all(fd, written.data, written.len), 0);
	run("rm -f .git/sharedindex.*; git fsck 2>&1");

	auto_free char *listed = output_of("git ls-files -st");

	ck_assert(streq(listed, expected));
}

START_TEST(every_form_of_index_is_read_and_rewritten_as_git_has_it)
{
	auto_free char *init = xasprintf(
		"git init -q --object-format=%s; git config index.version %d; "
		"git config core.splitIndex %d; git config splitIndex.maxPercentChange 100; "
		"touch new; git add -N new",
		_i & 1 ? "sha256" : "sha1", _i & 2 ? 4 : 3, _i >> 2);

	run(init);
	for (int round = 0; round < 4; round++) {
		edit_randomly();
		run(round == 0 && _i >> 2 ? "git update-index --split-index" : ":");
		check_listing();
	}
	check_rewriting();
}

START_TEST(each_kind_of_repository_on_the_way_is_asked)
{
	run("repo() { git init -q $1; mkdir $1/d; touch $1/d/in $1/a.c; git -C $1 add .; "
	    "git -C $1 commit -qm x; touch $1/d/out; }; repo main; repo main/nested; repo lib; "
	    "repo sparse; git -C sparse sparse-checkout set --sparse-index other 2>&1; cd main; "
	    "git submodule -q add ../lib sub; git worktree add -q ../linked");

	static const char *const yes[] = { "main/d/in",     "main/d",      "main/nested/d/in",
		                           "main/sub/d/in", "linked/d/in", "sparse/a.c" };
	static const char *const no[] = { "main/d/out", "main/a",      "main/nested/d/out",
		                          "d/in",       "main/d/in/x", "sparse/d/out" };
	auto_git_tracked struct git_tracked relative = { .dir_fd = AT_FDCWD };
	auto_git_tracked struct git_tracked absolute = { .dir_fd = -1 };

	for (size_t i = 0; i < 2 * ARRAY_LEN(yes); i++) {
		const char *path = i % 2 ? yes[i / 2] : no[i / 2];
		auto_free char *full = xasprintf("%s/%s", top, path);

		ck_assert_msg(git_tracks(&relative, path) == i % 2, "%s", path);
		ck_assert_msg(git_tracks(&absolute, full) == i % 2, "%s", full);
	}
}

START_TEST(an_index_that_is_none_is_refused_at_once)
{
	static const struct {
		const char *script;
		int result;
	} cases[] = {
		{ "truncate -s -9 index", -EBADMSG },
		{ "truncate -s 1T index", -EFBIG },
		{ "rm index; mkfifo index", -EINVAL },
		{ "ln -sf /dev/zero index", -ELOOP },
	};
	auto_free char *script =
		xasprintf("git init -q; touch a; git add a; cd .git; %s", cases[_i].script);
	auto_git_index struct git_index index = { 0 };

	run(script);

	auto_close int git_fd = open(".git", O_PATH | O_CLOEXEC);

	ck_assert_int_eq(git_index_read(git_fd, &index), cases[_i].result);
	ck_assert(!git_index_has(&index, "a"));
}

void unit_add_tests(TCase *tests)
{
	tcase_add_checked_fixture(tests, enter_top, remove_top);
	tcase_add_loop_test(tests, every_form_of_index_is_read_and_rewritten_as_git_has_it, 0, 8);
	tcase_add_test(tests, each_kind_of_repository_on_the_way_is_asked);
	tcase_add_loop_test(tests, an_index_that_is_none_is_refused_at_once, 0, 4);
}
