/* A small image and a workspace in a temporary directory, for the tests of sbsh/verdict. */
#pragma once

#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/text.h"
#include "unit.h"
#include "verdict/path_trust.h"

#define PROGRAM_BYTES_MAX (16UL * 1024 * 1024)

static char *fixture_root;

/* All is fixed but a directory named "writable" and procfs. */
static inline enum path_trust fixture_place(const struct ruleset *rules, int fd)
{
	auto_free char *path = path_of_fd(fd);

	(void)rules;
	if (streq(path_name(path), "writable"))
		return PATH_TRUST_PASSAGE;
	return strstr(path, "/writable/") || path_below(path, "/proc") ? PATH_TRUST_CHANGEABLE
	                                                               : PATH_TRUST_FIXED;
}

/* Each % stands for the fixture's root. The caller frees the result. */
static inline char *fixture_expand(const char *text)
{
	struct buf out = { 0 };

	for (; *text; text++) {
		if (*text == '%')
			buf_add_str(&out, fixture_root);
		else
			buf_add_char(&out, *text);
	}
	return buf_take(&out);
}

static inline void fixture_script(const char *path, const char *text)
{
	auto_free char *expanded = fixture_expand(text);

	ck_assert_int_eq(file_create(AT_FDCWD, path, 0755, expanded), 0);
}

static inline void fixture_copy(const char *from, const char *path)
{
	auto_buf struct buf bytes = { 0 };
	auto_close int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0755);

	ck_assert_int_eq(file_read(AT_FDCWD, from, PROGRAM_BYTES_MAX, &bytes), 0);
	ck_assert_int_eq(fd_write_all(fd, bytes.data, bytes.len), 0);
}

static inline int fixture_remove_one(const char *path, const struct stat *st, int type,
                                     struct FTW *walk)
{
	(void)st, (void)type, (void)walk;
	return remove(path);
}

static inline void fixture_remove(void)
{
	nftw(fixture_root, fixture_remove_one, 16, FTW_DEPTH | FTW_PHYS);
	free(fixture_root);
}

static inline void fixture_create_files(void)
{
	static const char *const dirs[] = {
		"bin", "lib", "writable", "ws/tools", "ws/pkg", "ws/sub"
	};
	static const char *const programs[] = {
		"bin/ls",         "bin/cat",     "bin/rm",
		"bin/grep",       "bin/git",     "bin/make",
		"bin/mawk",       "bin/bash",    "bin/dash",
		"bin/env",        "bin/busybox", "bin/timeout",
		"bin/find",       "bin/sort",    "bin/xargs",
		"bin/python3.11", "bin/swiss",   "bin/gcc-12",
		"bin/npm",        "bin/node",    "bin/nodejs",
		"bin/hard",       "lib/git",     "lib/cc1",
		"ws/ls",          "ws/built",    "lib/git-remote-http",
		"bin/utils",
	};
	static const char *const links[][2] = {
		{ "bin/awk", "mawk" },
		{ "bin/nawk", "mawk" },
		{ "bin/sh", "dash" },
		{ "bin/python3", "python3.11" },
		{ "bin/wc", "busybox" },
		{ "bin/mv", "busybox" },
		{ "bin/dir", "utils" },
		{ "bin/shred", "utils" },
		{ "bin/uu-shred", "utils" },
		{ "writable/xshred", "../bin/dir" },
		{ "bin/look", "swiss" },
		{ "bin/wipe", "swiss" },
		{ "bin/gcc", "gcc-12" },
		{ "bin/cc", "gcc" },
		{ "bin/git-upload-pack", "git" },
		{ "lib/git-push", "git" },
		{ "ws/kitten", "../bin/cat" },
		{ "ws/cat", "../bin/rm" },
		{ "ws/tools/lint", "../pkg/cli.py" },
		{ "writable/run", "../ws/run.sh" },
		{ "writable/tool", "../bin/rm" },
		{ "ws/-c", "run.sh" },
		{ "ws/detour", "../writable/run" },
		{ "linked", "ws" },
	};

	for (size_t i = 0; i < ARRAY_LEN(dirs); i++)
		ck_assert_int_eq(dir_create(AT_FDCWD, dirs[i], 0755), 0);
	for (size_t i = 0; i < ARRAY_LEN(programs); i++)
		fixture_copy("/bin/true", programs[i]);
	for (size_t i = 0; i < ARRAY_LEN(links); i++)
		ck_assert_int_eq(symlink(links[i][1], links[i][0]), 0);
	ck_assert_int_eq(link("bin/rm", "ws/hard-rm"), 0);
	ck_assert_int_eq(link("bin/hard", "bin/twin"), 0);
	fixture_script("bin/egrep", "#!%/bin/sh\n");
	fixture_script("bin/shim", "#!%/bin/env bash\n");
	fixture_script("ws/run.sh", "#! %/bin/bash  -e -u \n");
	fixture_script("ws/chain", "#!%/ws/run.sh x\n");
	fixture_script("ws/pkg/cli.py", "#!%/bin/env python3\n");
	fixture_script("ws/split.py", "#!%/bin/env -S A=1 python3 -u\n");
	fixture_script("ws/shimmed", "#!%/bin/env shim\n");
	fixture_script("ws/loose", "#!%/writable/tool\n");
}

/* Leaves the process in the workspace. */
static inline void fixture_create(void)
{
	auto_free char *pattern = xasprintf("%s/sbsh-XXXXXX", getenv("TMPDIR") ?: "/var/tmp");

	ck_assert_ptr_nonnull(mkdtemp(pattern));
	fixture_root = realpath(pattern, NULL);
	ck_assert_int_eq(chdir(pattern), 0);
	fixture_create_files();
	ck_assert_int_eq(chdir("ws"), 0);
}

/* "RULE" allows, "!RULE" denies, "?RULE" asks, and "[NAME KEY ITEM" describes a tool. */
static inline void fixture_add(struct ruleset *rules, char *item, unsigned line)
{
	struct rule_source source = { "test.conf", line, NULL };
	struct error err = { "" };
	int result;

	if (*item == '[') {
		const char *name = strsep(&item, " ") + 1;
		const char *key = strsep(&item, " ");

		result = ruleset_add_tool(rules, name, key, item, &source, &err);
	} else if (*item == '?') {
		result = ruleset_add(rules, RULE_ASK, item + 1, &source, &err);
	} else {
		result = ruleset_add(rules, *item == '!' ? RULE_DENY : RULE_ALLOW,
		                     item + (*item == '!'), &source, &err);
	}
	ck_assert_msg(result == 0, "%s", err.text);
}

/* A policy is such items between commas. It may start with "plain:", "learn:" or "untraced:". */
static inline struct ruleset *fixture_build_rules(const char *workspace, const char *policy)
{
	static const char tools[] =
		"[git multicall subcommands,[git files %/lib/git,"
		"[git options --no-pager,[git value_options -C,"
		"[git value_options --git-dir,[busybox multicall argv0,[utils multicall names,"
		"[make runs *,[gcc runs %/lib/cc*,[egrep runs grep -E *,"
		"[git subcommand_runs fetch remote/show: %/lib/git-remote-*";
	struct ruleset_options options = { .plain = text_after(policy, "plain:") };
	auto_free char *path = fixture_expand("%/absent:%/bin");
	auto_free char *full_workspace = fixture_expand(workspace);

	if (text_after(policy, "learn:"))
		options.mode = MODE_LEARN;
	if (text_after(policy, "untraced:"))
		options.mode = MODE_UNTRACED;
	if (options.plain || options.mode != MODE_ENFORCE)
		policy = strchr(policy, ':') + 1;
	options.path = path;
	options.workspace = full_workspace;

	struct ruleset *rules = ruleset_new(&options);
	auto_free char *joined = xasprintf("%s,%s", policy, tools);
	auto_free char *expanded = fixture_expand(joined);
	char *rest = expanded;
	unsigned line = 1;

	for (char *item; (item = strsep(&rest, ","));)
		if (*item)
			fixture_add(rules, item, line++);
	path_trust_set_test(rules, fixture_place);
	return rules;
}

/* Frees the rules, and gives them as init has them: loaded from their index. */
static inline struct ruleset *fixture_load(struct ruleset *rules)
{
	auto_buf struct buf packed = { 0 };

	ruleset_pack(rules, &packed);
	ruleset_free(rules);

	struct reader in = reader_of(packed.data, packed.len);

	rules = ruleset_unpack(&in);
	ck_assert_ptr_nonnull(rules);
	path_trust_set_test(rules, fixture_place);
	return rules;
}

static inline struct ruleset *fixture_rules_in(const char *workspace, const char *policy)
{
	return fixture_load(fixture_build_rules(workspace, policy));
}

static inline struct ruleset *fixture_rules(const char *policy)
{
	return fixture_rules_in("%/ws", policy);
}
