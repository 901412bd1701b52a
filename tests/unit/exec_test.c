/* The facts come from the real kernel: each program is loaded, stopped, judged and killed. */
#include <link.h>
#include <signal.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "rule_fixture.h"
#include "verdict/exec.h"
#include "verdict/lineage.h"

static void read_argv(pid_t pid, struct strv *argv)
{
	auto_free char *path = xasprintf("/proc/%d/cmdline", pid);
	auto_buf struct buf bytes = { 0 };

	ck_assert_int_eq(file_read(AT_FDCWD, path, PROGRAM_BYTES_MAX, &bytes), 0);
	for (size_t at = 0; at < bytes.len; at += strlen(bytes.data + at) + 1)
		strv_add(argv, bytes.data + at);
}

static void judge_stopped(struct ruleset *rules, pid_t pid, const char *asked,
                          const struct lineage *lineage, struct exec_verdict *ret_verdict)
{
	auto_free char *exe = xasprintf("/proc/%d/exe", pid);
	auto_close int exe_fd = open(exe, O_PATH | O_CLOEXEC);
	auto_close int cwd_fd = open(".", O_PATH | O_CLOEXEC);
	auto_free char *exe_path = path_of_fd(exe_fd);
	auto_strv struct strv argv = { 0 };

	read_argv(pid, &argv);
	exec_decide(rules,
	            &(struct exec_facts){ exe_fd, exe_path, cwd_fd, asked, &argv, lineage, pid },
	            ret_verdict);
}

/* A command is "PATH ARG...", or "PATH=ARGV0 ARG...". A name stands for its file in bin. */
static void decide(struct ruleset *rules, const char *command, const struct lineage *lineage,
                   struct exec_verdict *ret_verdict)
{
	auto_free char *text = fixture_expand(command);
	auto_strv struct strv argv = { 0 };
	char *rest = text;
	char *called = strsep(&rest, " ");
	const char *name = strsep(&called, "=");
	auto_free char *path = strchr(name, '/') || *name == '-'
	                               ? xstrdup(name)
	                               : xasprintf("%s/bin/%s", fixture_root, name);
	int status;

	strv_add(&argv, called ?: name);
	while (rest)
		strv_add(&argv, strsep(&rest, " "));

	pid_t pid = fork();

	if (pid == 0) {
		if (ptrace(PTRACE_TRACEME, 0, NULL, NULL) == 0)
			execv(path, argv.items);
		_exit(errno);
	}
	ck_assert_int_eq(waitpid(pid, &status, 0), pid);
	ck_assert_msg(WIFSTOPPED(status), "cannot load %s: %s", path,
	              strerror(WEXITSTATUS(status)));
	judge_stopped(rules, pid, path, lineage, ret_verdict);
	kill(pid, SIGKILL);
	waitpid(pid, NULL, 0);
}

/* Each command but the last, which decides, is an allowed ancestor of the next. */
static bool chain_runs(struct ruleset *rules, const char *commands)
{
	auto_free char *copy = xstrdup(commands);
	const struct lineage *lineage = NULL;
	bool allowed = true;

	for (char *rest = copy; rest;) {
		struct exec_verdict verdict;

		ck_assert_msg(allowed, "an ancestor in '%s' is refused", commands);
		decide(rules, strsep(&rest, ">"), lineage, &verdict);
		ck_assert(verdict.path && verdict.rule && verdict.allowed == !verdict.message);
		allowed = verdict.allowed;
		lineage = verdict.lineage;
		exec_verdict_free(&verdict);
	}
	return allowed;
}

static const struct {
	const char *policy;
	const char *commands;
	bool allowed;
} cases[] = {
	/* A program is its file. */
	{ "ls", "ls -l", true },
	{ "ls", "rm", false },
	{ "ls", "rm=ls", false },
	{ "ls", "ls=rm", true },
	{ "ls", "ls=", true },
	{ "ls", "./ls", false },
	{ "cat", "./kitten", true },
	{ "cat", "./cat", false },
	{ "rm", "./hard-rm", true },
	{ "*,!rm", "./hard-rm", false },
	{ "*,!rm", "./cat=ls", false },
	{ "*,!r*", "./hard-rm", false },
	{ "*,!aw*", "mawk", false },
	{ "*,!ls", "./ls", false },
	{ "*,!bui*", "./built", true },
	{ "*,!./run.sh", "bash -e run.sh", false },
	{ "*,!./pkg/cli.py push", "python3 pkg/cli.py push", false },
	{ "*,!./pkg/cli.py push", "python3 pkg/cli.py pull", true },
	{ "*,!./run.sh", "bash -euo pipefail +x run.sh", false },
	{ "*,!./pkg/cli.py", "python3 -W ignore -O pkg/cli.py", false },
	{ "*,!./run.sh", "bash -n run.sh", true },
	{ "*,!./run.sh", "cat run.sh", true },
	{ "*,!run.sh", "./run.sh", false },
	{ "ls,!ls -R", "./ls", false },
	{ "*,!./built", "./built=x", false },
	{ "*,!tools/*", "pkg/cli.py", false },
	{ "%/writable/tool", "%/writable/tool", false },
	{ "%/writable/*", "%/writable/tool", false },

	/* Files with several names. */
	{ "awk", "mawk x", true },
	{ "python3", "python3.11", true },
	{ "python3", "python3=.venv/bin/python", true },
	{ "sh", "sh=-sh", true },
	{ "*,!awk", "mawk", false },
	{ "*,!awk", "nawk=x", false },
	{ "wc", "wc", true },
	{ "wc", "wc=mv", false },
	{ "wc", "busybox mv", false },
	{ "wc", "wc=busybox mv", false },
	{ "*,!mv", "wc mv", true },
	{ "*,!mv", "wc=mv", false },
	{ "*,!mv a *", "busybox busybox mv a", false },
	{ "*,!mv a *", "wc=busybox.x /bin/mv a", false },
	{ "*,!unlinked", "busybox unlinked", false },
	{ "*,!unlinked", "wc=unlinked", false },
	{ "look", "look", true },
	{ "look", "look=wipe", false },
	{ "look", "swiss wipe", false },
	{ "hard", "hard", true },
	{ "hard", "hard=twin", false },

	/* Files that may go by their path. */
	{ "*,!shred", "dir x", true },
	{ "*,!shred", "shred=dir x", false },
	{ "*,!shred", "dir=shred x", false },
	{ "*,!shred", "utils=dir shred x", false },
	{ "*,!shred", "uu-shred x", false },
	{ "*,!shred", "%/writable/xshred=dir x", false },
	{ "*,!shred", "shred=dir %/bin/shred x", false },
	{ "dir", "shred=dir x", false },
	{ "dir", "utils=dir shred x", false },
	{ "dir,shred", "shred=dir x", true },
	{ "look", "wipe=look", false },
	{ "look", "swiss=look wipe", false },
	{ "hard", "twin=hard", false },
	{ "wc", "busybox=wc", true },
	{ "sh", "dash=sh", true },

	/* git. */
	{ "git log *", "git=git-push log", false },
	{ "git log *", "git=git-log -3", true },
	{ "git push *", "%/lib/git-push x", true },
	{ "*,!git push *", "%/lib/git-push", false },
	{ "*,!git push *", "%/lib/git -C . push", false },
	{ "*,!git push *", "git=other push", false },
	{ "git-upload-pack", "git-upload-pack .", true },
	{ "git-upload-pack", "git-upload-pack=git push", false },
	{ "*,!git-upload-pack", "git upload-pack .", false },
	{ "git", "git -C . fetch>%/lib/git-remote-http", true },
	{ "git", "git log>%/lib/git-remote-http", false },
	{ "git", "git remote show>%/lib/git-remote-http", true },
	{ "git", "git remote -v>%/lib/git-remote-http", false },

	/* Scripts. */
	{ "./run.sh a", "./run.sh a", true },
	{ "./run.sh a", "%/ws/run.sh a", true },
	{ "./run.sh a", "./run.sh b", false },
	{ "./run.sh", "bash ./run.sh", false },
	{ "./run.sh", "./run.sh>bash", false },
	{ "bash", "./run.sh", false },
	{ "./run.sh,!bash", "./run.sh", false },
	{ "./chain y", "./chain y", true },
	{ "./run.sh", "./chain", false },
	{ "./run.sh", "%/writable/run", false },
	{ "./run.sh", "./detour", false },
	{ "./run.sh", "/proc/self/cwd/run.sh", false },
	{ "./run.sh", "-c rm", false },
	{ "./loose", "./loose", false },
	{ "bash", "%/writable/run", true },
	{ "bash,!./run.sh a", "%/writable/run a", false },
	{ "egrep", "egrep a>grep -E a", true },
	{ "egrep", "egrep a>rm", false },
	{ "tools/*", "tools/lint a>python3 tools/lint a", true },
	{ "tools/*", "tools/lint a>python3 -c a", false },
	{ "tools/*", "tools/lint a>python3 -i tools/lint a", false },
	{ "tools/*", "tools/lint a>rm=python3 tools/lint a", false },
	{ "tools/*", "python3 tools/lint a", false },
	{ "tools/*", "tools/lint>python3 tools/lint>python3 tools/lint", false },
	{ "tools/lint a", "tools/lint a>python3 tools/lint b", false },
	{ "tools/*,!python3", "tools/lint>python3 tools/lint", false },
	{ "./split.py", "./split.py>python3 -u ./split.py", true },
	{ "./split.py", "./split.py>python3 ./split.py", false },
	{ "./shimmed", "./shimmed a>shim ./shimmed a>bash %/bin/shim ./shimmed a", true },
	{ "./shimmed", "./shimmed a>shim ./shimmed a>bash %/bin/shim a", false },

	/* Grants. */
	{ "make test", "make test>sh -c x>./built>rm", true },
	{ "make test,!rm", "make test>sh -c x>rm", false },
	{ "Bash(find:*)", "find>rm", false },
	{ "gcc", "gcc>%/lib/cc1", true },
	{ "cc", "cc>%/lib/cc1", true },
	{ "gcc", "%/lib/cc1", false },
	{ "gcc", "gcc>rm", false },
	{ "Bash(xargs cat:*)", "xargs cat>cat a", true },
	{ "Bash(xargs -I {} cat)", "xargs cat>cat a", true },
	{ "Bash(xargs cat:*)", "cat a", false },
	{ "Bash(xargs cat:*)", "xargs rm>rm a", false },
	{ "Bash(xargs:*)", "xargs rm>rm a", false },
	{ "learn:", "rm", true },
	{ "learn:!rm", "rm", false },
};

START_TEST(execs_get_their_verdict)
{
	struct ruleset *rules = fixture_rules(cases[_i].policy);

	/* The second round meets what the first has cached. */
	for (int round = 0; round < 2; round++)
		ck_assert_msg(chain_runs(rules, cases[_i].commands) == cases[_i].allowed,
		              "'%s' under '%s'", cases[_i].commands, cases[_i].policy);
	ruleset_free(rules);
}
END_TEST

START_TEST(a_script_is_recorded_as_itself)
{
	struct ruleset *rules = fixture_rules("learn:ls");
	auto_free char *path = fixture_expand("%/ws/chain");
	struct exec_verdict verdict;

	decide(rules, "./chain a", NULL, &verdict);
	ck_assert(verdict.allowed && !verdict.listed);
	ck_assert_str_eq(verdict.path, path);
	ck_assert_uint_eq(verdict.argv.len, 2);
	ck_assert_str_eq(verdict.argv.items[0], "./chain");
	ck_assert_str_eq(verdict.argv.items[1], "a");
	exec_verdict_free(&verdict);
	ruleset_free(rules);
}
END_TEST

static int find_loader(struct dl_phdr_info *info, size_t size, void *ret_path)
{
	(void)size;
	*(const char **)ret_path = info->dlpi_name;
	return info->dlpi_addr == getauxval(AT_BASE);
}

START_TEST(the_loader_and_memfds_never_run)
{
	struct ruleset *rules = fixture_rules(_i ? "learn:" : "*");
	auto_close int memory = memfd_create("ls", MFD_CLOEXEC);
	auto_free char *memory_path = xasprintf("/proc/self/fd/%d", memory);
	auto_free char *copy = xasprintf("./innocent%d", _i);
	auto_buf struct buf bytes = { 0 };
	const char *loader = NULL;

	ck_assert(dl_iterate_phdr(find_loader, &loader));
	fixture_copy(loader, copy);
	ck_assert_int_eq(file_read(AT_FDCWD, "built", PROGRAM_BYTES_MAX, &bytes), 0);
	ck_assert_int_eq(fd_write_all(memory, bytes.data, bytes.len), 0);
	ck_assert(chain_runs(rules, "./built"));
	ck_assert(!chain_runs(rules, loader));
	ck_assert(!chain_runs(rules, copy));
	ck_assert(!chain_runs(rules, memory_path));
	ruleset_free(rules);
}
END_TEST

START_TEST(a_deny_that_cannot_be_looked_up_refuses)
{
	struct ruleset *rules = fixture_rules("ls,!./loop");

	ck_assert_int_eq(symlink("loop", "loop"), 0);
	ck_assert(!chain_runs(rules, "ls"));
	ck_assert_int_eq(unlink("loop"), 0);
	ck_assert(chain_runs(rules, "ls"));
	ruleset_free(rules);
}
END_TEST

START_TEST(a_large_policy_is_not_looked_up_whole)
{
	struct ruleset *rules = fixture_build_rules("%/ws", "ls,python3,cat,!awk,mawk");
	size_t resolved = 0;

	for (unsigned i = 0; i < 10000; i++) {
		auto_free char *item = xasprintf("%stool%u x", i % 2 ? "!" : "", i);

		fixture_add(rules, item, i);
	}
	rules = fixture_load(rules);
	ck_assert(chain_runs(rules, "ls"));
	ck_assert(chain_runs(rules, "python3.11"));
	ck_assert(!chain_runs(rules, "mawk"));
	for (const struct entry *entry = rules->entries; entry; entry = entry->next)
		resolved += entry->is_resolved;
	ck_assert_uint_lt(resolved, 20);
	ruleset_free(rules);
}
END_TEST

static const char *const crowds[][2] = {
	{ "!./tool", "" },     { "!./dir", "/tool" }, { "!./dir", "/*" },
	{ "!./tools/t", "*" }, { "!tool", "*" },
};

/* Each deny names rm's file by another name, among 10,000 that name nothing. */
START_TEST(a_deny_holds_in_a_crowd_of_absent_paths)
{
	static const char *const denies[] = { "*,!./hard-rm",    "*,!%/writable/tool",
		                              "*,!./hard-*",     "*,!%/writable/*",
		                              "*,!./sub/../cat", "*,!r*" };

	for (size_t i = 0; i < ARRAY_LEN(denies); i++) {
		struct ruleset *rules = fixture_build_rules("%/ws", denies[i]);
		size_t resolved = 0;

		for (unsigned n = 0; n < 10000; n++) {
			auto_free char *item = xasprintf("%s%u%s", crowds[_i][0], n, crowds[_i][1]);

			fixture_add(rules, item, n);
		}
		rules = fixture_load(rules);
		ck_assert(chain_runs(rules, "ls"));
		ck_assert_msg(!chain_runs(rules, "./cat"), "%s", denies[i]);
		ck_assert_msg(!chain_runs(rules, "rm"), "%s", denies[i]);
		for (const struct entry *entry = rules->entries; entry; entry = entry->next)
			resolved += entry->is_resolved;
		ck_assert_uint_lt(resolved, 20);
		ruleset_free(rules);
	}
}
END_TEST

START_TEST(equal_lineages_are_shared)
{
	struct ruleset *rules = fixture_rules("make,tools/*");

	for (int i = 0; i < 20; i++) {
		auto_free char *commands = xasprintf("make %d>make>tools/lint %d", i, i);

		ck_assert(chain_runs(rules, commands));
	}
	ck_assert_uint_eq(rules->lineage_count, 2);
	ruleset_free(rules);
}
END_TEST

START_TEST(writable_mounts_and_procfs_are_not_fixed)
{
	auto_close int file = open("built", O_PATH | O_CLOEXEC);
	auto_close int proc = open("/proc", O_PATH | O_CLOEXEC);

	for (int lifted = 0; lifted <= 1; lifted++) {
		struct ruleset *rules =
			ruleset_new(&(struct ruleset_options){ .exec_writable = lifted });

		ck_assert_int_eq(path_trust_by_mount(rules, file),
		                 lifted ? PATH_TRUST_FIXED : PATH_TRUST_CHANGEABLE);
		ck_assert_int_eq(path_trust_by_mount(rules, proc), PATH_TRUST_CHANGEABLE);
		ruleset_free(rules);
	}
}
END_TEST

void unit_add_tests(TCase *tests)
{
	tcase_add_unchecked_fixture(tests, fixture_create, fixture_remove);
	tcase_add_loop_test(tests, execs_get_their_verdict, 0, ARRAY_LEN(cases));
	tcase_add_test(tests, a_script_is_recorded_as_itself);
	tcase_add_loop_test(tests, the_loader_and_memfds_never_run, 0, 2);
	tcase_add_test(tests, a_deny_that_cannot_be_looked_up_refuses);
	tcase_add_test(tests, a_large_policy_is_not_looked_up_whole);
	tcase_add_loop_test(tests, a_deny_holds_in_a_crowd_of_absent_paths, 0, ARRAY_LEN(crowds));
	tcase_add_test(tests, equal_lineages_are_shared);
	tcase_add_test(tests, writable_mounts_and_procfs_are_not_fixed);
}
