/* Scripts from a seeded grammar, whole and damaged, before the parser and before `bash -n`. */
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/strv.h"
#include "base/text.h"
#include "syntax/syntax.h"
#include "unit.h"

#define CHOICES(...) ((const char *const[]){ __VA_ARGS__, NULL })
#define DEPTH_MAX 14

/*
 * In a choice, %x stands for the rule x, and the first choice of each rule leads to an end.
 * %P is a new program, %B a list in backquotes, and %D the delimiter of a here-document.
 */
static const char *const *const grammar[128] = {
	['l'] = CHOICES("%c", "%c", "%c", "%i", "%i%;%l", "%i &%_%l", "%i &&%n%l", "%i||%n%l"),
	['i'] = CHOICES("%c", "%c |%n%c", "%c|&%_%c", "! %c", "%c; time %c", "%c; time -p ! %c|%c"),
	['c'] = CHOICES("%s", "%s", "%s", "%s", "%s", "%k", "%k", "%k %r", "%f", "{ %h}"),
	['s'] = CHOICES("%P", "%P%_%w", "%P%_%w%_%w", "%a%_%P", "%a", "%r %P %w", "%P %w %r",
	                "%P %K", "v=1 %r %P", "%a %a"),
	['k'] = CHOICES("{ %l%;}", "( %l)", "(%s%;)", "if %l%;then %l%;fi",
	                "if %l%;then%n%l%;elif %l%;then %l%;else %l%;fi", "while %l%;do %l%;done",
	                "until (%s) do { %l%;} done", "for v in %w %w%;do %l%;done",
	                "for v do %l%;done", "for v in%;{ %l%;}", "select v in %w%;do %l%;done",
	                "for ((v = %m; v < 3; v++))%;do %l%;done", "for ((;;)) { %l%;}",
	                "case %w%nin%n%C%nesac", "case %w in %C v) %l%;esac", "case %w in esac",
	                "[[ %t ]]", "((%m))", "((%P); %P)", "((%P) )"),
	['f'] = CHOICES("f() %k", "f ( )%n%k", "function f %k", "function f()%n%k %r", "coproc %k",
	                "coproc NAME %k", "coproc %P a"),
	['C'] = CHOICES("v) ;;", "%w) %l ;;", "(%w|esac)%n%l%_;&%n%C", "v | %w )\n;;&%n%C"),
	['t'] = CHOICES("%w", "-f %w", "! %t", "( %t )", "%t &&%n%t", "%t || %t", "%w == %w",
	                "%w != @(a|$(%P))*", "%w =~ ^(a b|\"%q\")+|c$", "%w < %w", "%w -lt %w"),
	['m'] = CHOICES("1", "v + %m", "(%m) * 2", "v[%m]", "%m << 2", "$v", "$(%s)", "$((%m))"),
	['a'] = CHOICES("v=", "v=%w", "v+=%w", "v[%m]=%w", "v=(%w%n%w)", "v+=([%m]=%w)"),
	['r'] = CHOICES(">f", "< %w", "2>>%w", "2>&1", "<&-", "&>%w", ">| f", "<>f", "<<<%w",
	                "{fd}>%w", "3>&2-"),
	['w'] = CHOICES("a", "a", "-1", "%x", "%x", "%x%x", "a%x", "{a,%x}", "@{}"),
	['x'] = CHOICES("a", "%e", "%e", "\"%q%q\"", "'$(x) \"'", "\\;", "$'\\')'", "$\"%q\"",
	                "*.c", "[ab]", "./~", "<( %l)", "%B", "a\\\nb", "a#b", "$#", "$$"),
	['e'] = CHOICES("$v", "${v}", "${v:-%x}", "${v//%x/ }", "${#v[@]}", "$(%s)", "$( %l%;)",
	                "$((%m))", "$[%m]", "$((%P) | %P)", "$\\\n(%s)"),
	['q'] = CHOICES("a", " ", "'", "\\\"", "\\$(x)", "$v", "$( %l)", "${v:-\"%q\"}", "$((%m))",
	                "`%P`", "${v:-'$(%P)'}", "${v#'$(x)'}", "# ;", "\n"),
	['h'] = CHOICES("%P <<%D\n%D\n", "%P <<%D | %P\n%b%b\n%D\n", "%P <<-%D\n\t%b\n\t%D\n",
	                "%P <<'%D' <<\\%D\n$(x) ) '\n%D\n`x`\n%D\n", "%P <<%D &&\n%b\n%D\n%P\n"),
	['b'] = CHOICES("text", "it's \"", "$( %l)", "'$(%P)'", "\\$(x)", "`%P`", "a\\\nb",
	                "${v:-$(%s)}"),
	['K'] = CHOICES("if", "done", "{", "}", "!", "]]", "in", "time", "v=1"),
	[';'] = CHOICES("; ", "; ", "\n", " ;\n\n", " # it's (\n"),
	['n'] = CHOICES(" ", " ", "\n"),
	['_'] = CHOICES(" ", " ", "\t", " \\\n"),
};

static const char *const damage[] = {
	" ",  "\n", ";",  "&",  "|",    "(",    ")",    "{ ",   " }",   "<",    ">",      "'",
	"\"", "`",  "\\", "$",  "#",    "=",    "[",    "]",    "$(",   "${",   "((",     "))",
	";;", "&&", "! ", "2>", "\\\n", " in ", " do ", " fi ", " ]] ", " [[ ", " esac ", "<<E",
};

struct script {
	struct buf text;
	struct strv programs;
};

static void script_free(struct script *script)
{
	buf_free(&script->text);
	strv_free(&script->programs);
}

static void generate(struct script *script, int rule, unsigned depth);

static void add_program(struct script *script)
{
	static const char *const spellings[] = { "p", "p", "p", "\\p", "'p'", "\"p\"", "$'\\x70'" };
	const size_t number = script->programs.len;

	strv_push(&script->programs, xasprintf("p%zu", number));
	buf_printf(&script->text, "%s%zu", spellings[unit_random(ARRAY_LEN(spellings))], number);
}

static void add_backquotes(struct script *script, unsigned depth)
{
	const size_t begin = script->text.len;

	generate(script, 'l', depth);

	auto_free char *inside = xstrdup(buf_str(&script->text) + begin);

	buf_resize(&script->text, begin);
	buf_add_char(&script->text, '`');
	for (const char *next = inside; *next; next++)
		buf_printf(&script->text, "%s%c", strchr("`\\", *next) ? "\\" : "", *next);
	buf_add_char(&script->text, '`');
}

static const char *choose(const char *const *choices, unsigned depth)
{
	uint32_t count = 1;

	while (choices[count])
		count++;
	return choices[depth < DEPTH_MAX ? unit_random(count) : 0];
}

static void generate(struct script *script, int rule, unsigned depth)
{
	for (const char *next = choose(grammar[rule], depth); *next; next++) {
		if (*next != '%')
			buf_add_char(&script->text, *next);
		else if (*++next == 'P')
			add_program(script);
		else if (*next == 'B')
			add_backquotes(script, depth + 1);
		else if (*next == 'D')
			buf_printf(&script->text, "E%u.", depth);
		else
			generate(script, *next, depth + 1 + unit_random(2));
	}
}

static void mutate(struct buf *text)
{
	const size_t at = unit_random((uint32_t)text->len + 1);
	auto_free char *rest = xstrdup(buf_str(text) + at);
	const size_t dropped = unit_random(8) ? unit_random(4) : SIZE_MAX;

	buf_resize(text, at);
	if (dropped == 0 || unit_random(3) == 0)
		buf_add_str(text, damage[unit_random(ARRAY_LEN(damage))]);
	buf_add_str(text, rest + strnlen(rest, dropped));
}

/* Returns the wait status. */
static int run_bash(const char *text, bool extglob, struct buf *complaints)
{
	const char *argv[] = { "bash", extglob ? "-O" : "+O", "extglob", "-nc", "--", text, NULL };
	char *no_variables[] = { NULL };
	posix_spawn_file_actions_t actions;
	int ends[2];
	int status;
	pid_t pid;

	ck_assert_int_eq(pipe2(ends, O_CLOEXEC), 0);
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
	posix_spawn_file_actions_adddup2(&actions, ends[1], STDERR_FILENO);
	ck_assert_int_eq(posix_spawnp(&pid, "bash", &actions, NULL, (char **)argv, no_variables),
	                 0);
	posix_spawn_file_actions_destroy(&actions);
	close(ends[1]);
	for (ssize_t len; (len = read(ends[0], buf_reserve(complaints, BUFSIZ), BUFSIZ)) > 0;)
		buf_resize(complaints, complaints->len + (size_t)len);
	close(ends[0]);
	ck_assert_int_eq(waitpid(pid, &status, 0), pid);
	return status;
}

enum opinion {
	BASH_ACCEPTS,
	BASH_REJECTS,
	BASH_UNCLEAR,
};

/*
 * After a fault in [[ ]] or for (( )), bash stops reading but exits with 0, at times silently.
 * A further fault at the end shows whether it got there, unless a here-document swallows that.
 */
static enum opinion ask_bash(const char *text, bool extglob)
{
	auto_buf struct buf complaints = { 0 };

	if (run_bash(text, extglob, &complaints) != 0 || strstr(buf_str(&complaints), ": -c: line"))
		return BASH_REJECTS;
	if (!strstr(text, "[[") && !strstr(text, "for"))
		return BASH_ACCEPTS;
	if (complaints.len)
		return BASH_UNCLEAR;

	auto_free char *spoiled = xasprintf("%s\n\n)", text);

	return run_bash(spoiled, extglob, &complaints) != 0 ? BASH_ACCEPTS : BASH_REJECTS;
}

static enum syntax_result parse(const char *text, size_t len, bool extglob, struct strv *programs)
{
	auto_arena struct arena arena = { 0 };
	struct syntax_line line;
	struct syntax_error error;
	enum syntax_result result =
		syntax_parse(&arena, text, len, extglob ? SYNTAX_EXTGLOB : 0, &line, &error);

	if (result != SYNTAX_OK || !programs)
		return result;
	for (const struct syntax_command *command = line.commands; command; command = command->next)
		if (command->word_count)
			strv_add(programs, command->words[0].text);
	return result;
}

static void join_sorted(struct buf *out, struct strv *names)
{
	buf_printf(out, "%zu:", names->len);
	strv_sort_unique(names);
	for (size_t i = 0; i < names->len; i++)
		buf_printf(out, " %s", names->items[i]);
}

START_TEST(finds_each_generated_command_once)
{
	for (int round = 0; round < 5000; round++) {
		struct script script = { 0 };
		auto_strv struct strv programs = { 0 };
		auto_buf struct buf found = { 0 };
		auto_buf struct buf wanted = { 0 };

		generate(&script, 'l', 0);
		parse(script.text.data, script.text.len, round % 2, &programs);
		join_sorted(&found, &programs);
		join_sorted(&wanted, &script.programs);
		ck_assert_msg(streq(found.data, wanted.data),
		              "found %.500s, not %.500s, in\n%.2000s", found.data, wanted.data,
		              script.text.data);
		script_free(&script);
	}
}
END_TEST

START_TEST(first_lines_of_a_valid_script_are_never_invalid)
{
	for (int round = 0; round < 2000; round++) {
		struct script script = { 0 };

		generate(&script, 'l', 0);

		const char *text = script.text.data;

		for (size_t len = 1; len <= script.text.len; len++)
			if (text[len - 1] == '\n' &&
			    parse(text, len, false, NULL) == SYNTAX_INVALID)
				ck_abort_msg("invalid:\n%.*s", (int)len, text);
		script_free(&script);
	}
}
END_TEST

static void compare_with_bash(const char *text, bool extglob)
{
	const bool valid = parse(text, strlen(text), extglob, NULL) == SYNTAX_OK;

	if (ask_bash(text, extglob) == (valid ? BASH_REJECTS : BASH_ACCEPTS))
		ck_abort_msg("only %s accepts, with extglob %s:\n%.3000s",
		             valid ? "the parser" : "bash", extglob ? "on" : "off", text);
}

START_TEST(agrees_with_bash_on_validity)
{
	for (int round = 0; round < 150; round++) {
		struct script script = { 0 };

		generate(&script, 'l', 4);
		for (int mutations = 0; mutations < 4; mutations++) {
			compare_with_bash(buf_str(&script.text), round % 4 == 0);
			mutate(&script.text);
		}
		script_free(&script);
	}
}
END_TEST

void unit_add_tests(TCase *tests)
{
	tcase_add_test(tests, finds_each_generated_command_once);
	tcase_add_test(tests, first_lines_of_a_valid_script_are_never_invalid);
	tcase_add_test(tests, agrees_with_bash_on_validity);
}
