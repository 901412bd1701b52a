#include "base/contract.h"
#include "rule_fixture.h"
#include "verdict/line/line.h"

static const struct {
	const char *policy;
	const char *line;
	int status;
} cases[] = {
	{ "", "", 0 },
	{ "ls", "ls -l | ls && ls", 0 },
	{ "ls", "ls; rm x", 126 },
	{ "ls", "ls $(rm x)", 126 },
	{ "ls", "ls )", 2 },
	{ "ls", "ls 'a", 2 },
	{ "grep", "grep -E 'a|b && c' notes.txt", 0 },
	{ "cat", "echo \"$(cat <<'EOF'\n) '\nEOF\n)\"", 0 },
	{ "cat", "cat <<EOF | rm x\nhi\nEOF", 126 },
	{ "sort", "LC_ALL=C sort f", 0 },
	{ "ls", "ls --color=auto", 0 },
	{ "absent", "absent x", 0 },
	{ "ls", "absent x", 126 },
	{ "*,!absent", "absent x", 126 },
	{ "!*", "sbsh help", 0 },
	{ "ls", "shopt -s extglob\nls !(a)", 0 },
	{ "ls", "shopt -s extglob\nrm !(a)", 126 },
	{ "ls", "shopt -s extglob; ls !(a)", 2 },

	/* Arguments. */
	{ "git log *", "git log", 0 },
	{ "git log *", "git log -3 a", 0 },
	{ "git log *", "git logs", 126 },
	{ "git log *", "git 'log -3'", 126 },
	{ "git log", "git log -3", 126 },
	{ "git * main", "git push origin main", 0 },
	{ "ls 'a b' \\*", "ls a\\ b '*'", 0 },
	{ "ls 'a b' \\*", "ls 'a b' c", 126 },
	{ "ls ''", "ls ''", 0 },
	{ "ls ''", "ls", 126 },
	{ "grep,!grep a;b", "grep 'a;b'", 126 },

	/* A deny in our syntax covers further arguments. */
	{ "git,!git push", "git push", 126 },
	{ "git,!git push", "git -C . push origin $x", 126 },
	{ "git,!git push", "git pushy; git stash push", 0 },
	{ "git,!Bash(git push)", "git push origin", 0 },
	{ "cat,!cat *.env", "cat a.env b", 126 },
	{ "git,!git push --force", "git push origin main --force -q", 126 },
	{ "git,!git push --force", "git push --force-if-includes origin", 0 },
	{ "git,!git -c", "git grep -c x", 0 },
	{ "*,!rm cat", "cat x", 126 },
	{ "*,!pkill node", "node x", 0 },
	{ "*,!git grep", "git log; grep x", 0 },
	{ "*,!./my tool", "'./my tool'", 126 },

	/* Denies with shell syntax. */
	{ "*,!Bash(cat * | bash)", "cat x | bash", 126 },
	{ "*,!Bash(cat * | bash)", "ls && %/bin/cat \"$x\"|sort|timeout 5 bash -s", 126 },
	{ "*,!Bash(cat * | bash)", "sh -c 'cat x | bash'", 126 },
	{ "*,!Bash(cat * | bash)", "cat x | sort", 0 },
	{ "*,!Bash(cat * | bash)", "ls | bash; bash -c 'cat x'", 0 },
	{ "*,!Bash(cat * | bash)", "cat x && bash y; cat x || bash y; cat x & bash y", 0 },
	{ "*,!Bash(cat * | bash)", "cat x | sort; bash y", 0 },
	{ "*,!Bash(cat * | bash)", "cat x | sort |& ( A=1 exec %/bin/bash )", 126 },
	{ "*,!cat * | bash", "cat x | bash", 126 },
	{ "*,!Bash(ls | rm -rf ~)", "ls|rm -rf ~", 126 },
	{ "*,!Bash(ls | rm -rf /)", "ls | rm -rf /tmp/x", 0 },
	{ "*,!Bash(cd * && git commit:*)", "cd x; git -C y commit -m z", 126 },
	{ "*,!Bash(* | sh)", "ls; ls |\n sh -x", 126 },
	{ "*,!Bash(* | sh)", "ls | sha1sum; sh x", 0 },
	{ "*,!Bash(*&&*)", "ls&&ls", 126 },
	{ "*,!Bash(*&&*)", "ls; ls 2>&1", 0 },
	{ "*,!Bash(*>.env*)", "echo x >> './.env.local'", 126 },
	{ "*,!Bash(*>.env*)", "{ ls; } > .env", 126 },
	{ "*,!Bash(*>.env*)", ">.env", 126 },
	{ "*,!Bash(*>.env*)", "cat .env >x", 0 },
	{ "*,!Bash(cat a > b)", "ls; A=1 %/bin/cat a 1>b", 126 },
	{ "*,!Bash(cat a > b)", "cat a; cat a >bc", 0 },
	{ "*,!Bash(echo * > *)", "echo a; ls >b; echo c >&2", 0 },
	{ "*,!Bash(rm -rf $HOME)", "rm -rf \"${HOME}\"", 126 },
	{ "*,!Bash(rm -rf $HOME)", "rm -rf ~", 126 },
	{ "*,!Bash(echo $KEY:*)", "x=$(echo \"$KEY\" y)", 126 },
	{ "*,!Bash(echo $KEY:*)", "echo $KEYS", 0 },
	{ "*,!Bash(*$(*)", "ls $(ls)", 126 },
	{ "*,!Bash(LD_PRELOAD=*)", "ls; LD_PRELOAD=x ls", 126 },
	{ "*,!Bash(LD_PRELOAD=*)", "A=1 ls", 0 },

	/* Global options. */
	{ "git log *", "git -C sub --no-pager --git-dir=x -Cy log", 0 },
	{ "git log *", "git -C log push", 126 },
	{ "git log *", "git --foo log", 126 },
	{ "git -C sub log", "git -C sub log", 0 },
	{ "git,!git push *", "git -C . push", 126 },
	{ "git,!git push *", "git --foo x y push origin", 126 },
	{ "git,!git push *", "git -C push log --grep push", 0 },
	{ "git,!git -C *", "git --no-pager -C . log", 126 },
	{ "npm,!npm publish *", "npm --registry x publish", 126 },

	/* Computed words. */
	{ "", "x=rm; $x", 0 },
	{ "xargs,find", "xargs rm; find -exec rm {} +", 0 },
	{ "git log *", "git $x", 0 },
	{ "git log *", "git l\"$x\"", 0 },
	{ "git log *", "git p\"$x\"", 126 },
	{ "git log *", "git push $x", 126 },
	{ "git log *", "git -C \"$d\" log", 0 },
	{ "git log *", "git --git-dir=$d log", 0 },
	{ "git log", "git log $x", 0 },
	{ "git log", "shopt -s nullglob; git log a*", 0 },
	{ "git,!git push *", "git push $x", 126 },
	{ "git,!git push *", "git push\"$x\"", 0 },
	{ "git,!Bash(git push)", "git push $x", 0 },
	{ "ls", "rm $x", 126 },

	/* Builtins, functions and strings. */
	{ "", "cd /; echo a; [ -f x ]; if true; then :; fi", 0 },
	{ "", "f() { :; }; f", 0 },
	{ "", "eval 'f() { :; }'; f", 0 },
	{ "", "rm() { :; }; command rm x", 126 },
	{ "", "command -v rm", 0 },
	{ "", "command -p -- rm", 126 },
	{ "", "exec rm", 126 },
	{ "", "exec 2>&1", 0 },
	{ "", "exec echo", 126 },
	{ "ls", "exec -a rm ls", 0 },
	{ "wc", "exec -a mv wc", 126 },
	{ "", "builtin eval rm", 126 },
	{ "!Bash(eval *)", "command eval :", 126 },
	{ "!cd", "cd /", 126 },
	{ "!*", "echo", 0 },
	{ "ls", "eval -- ls '; rm x'", 126 },
	{ "", "eval \"$x\"", 0 },
	{ "", "eval 'if'", 0 },
	{ "bash", "eval() { :; }; eval rm", 0 },
	{ "bash,ls", "bash -lc 'ls'", 0 },
	{ "bash,ls", "bash -lc 'rm x'", 126 },
	{ "bash,sh", "bash -o pipefail -c -- \"sh -c rm\"", 126 },
	{ "bash", "bash -n -c 'rm x'", 0 },
	{ "bash", "bash script -c rm", 0 },
	{ "ls", "bash -c ls", 126 },
	{ "bash,[bash runs rm", "bash -c 'rm x'", 0 },

	/* Files. */
	{ "ls", "%/bin/ls", 0 },
	{ "ls", "./ls", 126 },
	{ "cat", "./kitten", 0 },
	{ "cat", "./cat", 126 },
	{ "awk", "mawk", 0 },
	{ "*,!awk", "nawk", 126 },
	{ "./run.sh", "./run.sh a; sub/../run.sh", 0 },
	{ "bash", "./run.sh", 126 },
	{ "./run.sh", "cd sub && ../run.sh", 0 },
	{ "tools/*", "tools/lint", 0 },
	{ "tools/*", "tools/../built", 126 },
	{ "./absent", "./absent", 0 },
	{ "cat", ": make it; %/writable/new", 0 },
	{ "cat", "%/writable/new", 126 },
	{ "tools/*", "PATH=tools:$PATH lint", 0 },
	{ "./ls", "PATH=. ls", 0 },
	{ "ls", "PATH=. rm", 126 },
	{ "ls", "echo $PATH; lint", 126 },
	{ "", "source lib.sh; its_function", 0 },

	/* Claude Code's rules. */
	{ "Bash(ls)", "ls", 0 },
	{ "Bash(ls)", "ls -l", 126 },
	{ "Bash(ls:*)", "ls; ls -l", 0 },
	{ "Bash(ls *)", "lsof", 126 },
	{ "Bash(ls*)", "lsof -i", 0 },
	{ "Bash(node*)", "node; nodejs a b", 0 },
	{ "Bash(node*)", "npm", 126 },
	{ "Bash", "rm x", 0 },
	{ "Bash(* --version)", "git a --version", 0 },
	{ "Bash(* --version)", "./built --version", 126 },
	{ "Bash(* --help *)", "npm --help", 126 },
	{ "Bash(git diff*)", "git diff-tree a", 0 },
	{ "Bash(npm run lint:*)", "npm run lint --fix", 0 },
	{ "Bash(npm run lint:*)", "npm run linter", 126 },
	{ "Bash(A=b:c B=1 npm run e2e:*)", "A=b:c B=1 npm run e2e x", 0 },
	{ "Bash(git commit -m ':*)", "git commit -m ''", 0 },
	{ "Bash(git commit -m \"fix *\")", "git commit -m 'fix it'", 0 },
	{ "Bash(./run.sh:*)", "./run.sh a", 0 },
	{ "Bash(cat /tmp/*)", "cat /tmp/a/b c", 0 },
	{ "Bash(cat /tmp/*)", "cat /etc/*", 126 },
	{ "Bash(command ls:*)", "command ls a", 0 },
	{ "*,!Bash(cat *.env*)", "cat a/.env.local", 126 },
	{ "*,!Bash(*secret*)", "echo secret", 126 },
	{ "*,!Bash(*secret*)", "./built a secret", 126 },
	{ "*,!Bash(rm -rf ~:*)", "rm -rf ~", 126 },
	{ "*,!Bash(rm -rf ~/**)", "rm -rf ~/*", 126 },
	{ "*,!Bash(rm -rf /)", "rm -rf /tmp/x", 0 },
	{ "*,!Bash(rm -rf C\\:/:*)", "rm -rf C:/", 126 },
	{ "*,!Bash(find / -exec rm {} \\;)", "find / -exec rm {} ';'", 126 },
	{ "*,!Bash(cat * | bash)", "cat a", 0 },
	{ "Bash(ls)", "timeout -s KILL 5 nice -n5 ls; time ls; xargs ls", 0 },
	{ "Bash(ls)", "timeout --signal=KILL 5 nohup rm x", 126 },
	{ "Bash(ls)", "timeout $t rm x", 0 },
	{ "Bash(ls),!timeout", "timeout 5 ls", 126 },
	{ "Bash(timeout 5 rm x)", "timeout 5 rm x", 0 },
	{ "ls", "timeout 5 ls", 126 },

	/* Modes. */
	{ "plain:ls,cat", "ls -l | cat && ls; ls", 0 },
	{ "plain:ls", "ls $x", 126 },
	{ "plain:ls", "ls > f", 126 },
	{ "plain:ls", "cd /", 126 },
	{ "plain:cd", "cd /", 0 },
	{ "plain:ls,bash", "bash -c 'ls *'", 126 },
	{ "learn:", "rm x", 0 },
	{ "learn:!rm", "rm x", 126 },
	{ "untraced:ls", "cd sub; ./built", 126 },
	{ "untraced:timeout", "timeout 1 rm", 126 },
};

static int status_of(struct ruleset *rules, const char *line)
{
	struct line_verdict verdict;

	line_decide(rules, line, &verdict);

	int status = verdict.status;

	ck_assert((status != 0) == (verdict.reason && verdict.message));
	line_verdict_free(&verdict);
	return status;
}

START_TEST(lines_get_their_status)
{
	struct ruleset *rules = fixture_rules(cases[_i].policy);
	auto_free char *line = fixture_expand(cases[_i].line);
	int status = status_of(rules, line);

	ck_assert_msg(status == cases[_i].status, "'%s' under '%s' gave %d", line, cases[_i].policy,
	              status);
	ruleset_free(rules);
}
END_TEST

static const char *const messages[][3] = {
	{ "git status *,git log *,ls", "ls; git push origin main",
	  "sbsh: refused: git push origin main\nsbsh: git is not allowed with these arguments\n"
	  "sbsh: this account may run: git log, git status (see `sbsh help`)\n" },
	{ "git branch -a,git log *", "git branch -D x",
	  "sbsh: refused: git branch -D x\nsbsh: git is not allowed with these arguments\n"
	  "sbsh: this account may run: git branch -a (see `sbsh help`)\n" },
	{ "ls,python3", "python x",
	  "sbsh: refused: python x\nsbsh: python is not on the allowlist\n"
	  "sbsh: this account may run: python3 (see `sbsh help`)\n" },
	{ "ls,cat,grep", "ag x",
	  "sbsh: refused: ag x\nsbsh: ag is not on the allowlist\n"
	  "sbsh: this account may run: grep (see `sbsh help`)\n" },
	{ "h,g,f,e,d,c,b,a,!g", "rm x",
	  "sbsh: refused: rm x\nsbsh: rm is not on the allowlist\n"
	  "sbsh: this account may run: b, c, d, e, f, h, ... (see `sbsh help`)\n" },
	{ "git,!git push *", "git push",
	  "sbsh: refused: git push\nsbsh: git is denied by the rule: git push *\n"
	  "sbsh: this account may run: git with other arguments (see `sbsh help`)\n" },
	{ "", "'\033[2J\n'",
	  "sbsh: refused: '\\x1b[2J\\n'\nsbsh: \\x1b[2J\\n is not on the allowlist\n"
	  "sbsh: see `sbsh help` for what this account may run\n" },
};

START_TEST(refusals_name_the_nearest_thing_allowed)
{
	struct ruleset *rules = fixture_rules(messages[_i][0]);
	struct line_verdict verdict;

	line_decide(rules, messages[_i][1], &verdict);
	ck_assert_str_eq(verdict.message, messages[_i][2]);
	line_verdict_free(&verdict);
	ruleset_free(rules);
}
END_TEST

static const struct {
	const char *piece;
	size_t count;
	int status;
	const char *words;
} repeats[] = {
	{ "eval ", NESTING_MAX, 126, "rm is not" },
	{ "eval ", NESTING_MAX + 1, 125, "200" },
	{ "eval ", 25000, 125, "2 MiB" },
	{ "command ", 15000, 125, "200" },
	{ "$(", NESTING_MAX + 1, 125, "200" },
	{ "x", LINE_BYTES_MAX - 2, 126, "xxx..." },
	{ "x", LINE_BYTES_MAX - 1, 125, "128 KiB" },
	{ "ls;", 20000, 126, "rm is not" },
};

START_TEST(limits_are_named_and_messages_stay_short)
{
	struct ruleset *rules = fixture_rules("ls");
	auto_buf struct buf line = { 0 };
	struct line_verdict verdict;

	for (size_t i = 0; i < repeats[_i].count; i++)
		buf_add_str(&line, repeats[_i].piece);
	buf_add_str(&line, "rm");
	line_decide(rules, line.data, &verdict);
	ck_assert_int_eq(verdict.status, repeats[_i].status);
	ck_assert_ptr_nonnull(strstr(verdict.message, repeats[_i].words));
	ck_assert_uint_lt(strlen(verdict.message), 1000);
	line_verdict_free(&verdict);
	ruleset_free(rules);
}
END_TEST

static void note_finding(void *context, const struct line_finding *finding)
{
	buf_printf(context, "%s%s:%d:%u ", finding->is_nested ? ">" : "", finding->word ?: "?",
	           finding->answer, finding->source ? finding->source->line : 0);
}

START_TEST(explaining_goes_on_after_a_refusal)
{
	struct ruleset *rules = fixture_rules("bash,ls,!rm");
	auto_buf struct buf seen = { 0 };
	struct line_verdict verdict;

	line_explain(rules, "rm; bash -c ls; $x", note_finding, &seen, &verdict);
	ck_assert_str_eq(buf_str(&seen), "rm:2:3 bash:0:1 >ls:0:2 ?:1:0 ");
	ck_assert_int_eq(verdict.status, STATUS_REFUSED);
	line_verdict_free(&verdict);
	ruleset_free(rules);
}
END_TEST

START_TEST(the_workspace_may_be_named_through_a_link)
{
	struct ruleset *rules = fixture_rules_in("%/linked/", "tools/*");

	ck_assert_int_eq(status_of(rules, "tools/lint"), 0);
	ck_assert_int_eq(status_of(rules, "./built"), STATUS_REFUSED);
	ruleset_free(rules);
}
END_TEST

/* Hiding a word of an allowed line in a variable must never get the line refused. */
START_TEST(computing_a_word_never_refuses_more)
{
	static const char *const words[] = {
		"log", "push", "-C", "--no-pager", "--foo", "a", "-Ca"
	};
	struct ruleset *rules =
		fixture_rules("git log *,git a,git push a*,!git push * -C,!git log a");
	unsigned allowed = 0;

	for (int round = 0; round < 4000; round++) {
		auto_buf struct buf literal = { 0 };
		auto_buf struct buf computed = { 0 };

		buf_add_str(&literal, "git");
		buf_add_str(&computed, "git");
		for (uint32_t count = unit_random(5); count > 0; count--) {
			const char *word = words[unit_random(ARRAY_LEN(words))];
			int kept = (int)unit_random((uint32_t)strlen(word) + 1);
			const char *rest[] = { word + kept, word + kept, "$x", "\"$x\"" };

			buf_printf(&literal, " %s", word);
			buf_printf(&computed, " %.*s%s", kept, word, rest[unit_random(4)]);
		}
		if (status_of(rules, literal.data) != 0)
			continue;
		allowed++;
		ck_assert_msg(status_of(rules, computed.data) == 0, "%s, for %s", computed.data,
		              literal.data);
	}
	ck_assert_uint_gt(allowed, 100);
	ruleset_free(rules);
}
END_TEST

void unit_add_tests(TCase *tests)
{
	tcase_add_unchecked_fixture(tests, fixture_create, fixture_remove);
	tcase_add_loop_test(tests, lines_get_their_status, 0, ARRAY_LEN(cases));
	tcase_add_loop_test(tests, refusals_name_the_nearest_thing_allowed, 0, ARRAY_LEN(messages));
	tcase_add_loop_test(tests, limits_are_named_and_messages_stay_short, 0, ARRAY_LEN(repeats));
	tcase_add_test(tests, explaining_goes_on_after_a_refusal);
	tcase_add_test(tests, the_workspace_may_be_named_through_a_link);
	tcase_add_test(tests, computing_a_word_never_refuses_more);
}
