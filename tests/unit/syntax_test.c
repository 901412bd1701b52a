#include "base/contract.h"
#include "base/text.h"
#include "syntax/syntax.h"
#include "unit.h"

struct example {
	const char *text;
	const char *expected;
};

struct parsed {
	struct arena arena;
	enum syntax_result result;
	struct syntax_line line;
	struct syntax_error error;
};

static void parsed_free(struct parsed *parsed)
{
	arena_free(&parsed->arena);
}

#define auto_parsed __attribute__((cleanup(parsed_free)))

static struct parsed parse(const char *text, unsigned flags)
{
	struct parsed parsed = { 0 };

	parsed.result =
		syntax_parse(&parsed.arena, text, strlen(text), flags, &parsed.line, &parsed.error);
	return parsed;
}

static enum syntax_result result_of(const char *text)
{
	auto_parsed struct parsed parsed = parse(text, 0);

	return parsed.result;
}

static void add_words(struct buf *out, const struct syntax_word *words, size_t count)
{
	for (size_t i = 0; i < count; i++)
		buf_printf(out, "%s%s%s%s", i ? "|" : "", words[i].text,
		           words[i].computed ? "~" : "", words[i].splits ? "~" : "");
}

/* A command reads (assignments)word|word, where ~ ends a computed word and ~~ one that splits. */
static void check_commands(const struct example *examples, size_t count, unsigned flags)
{
	for (const struct example *example = examples; example < examples + count; example++) {
		auto_parsed struct parsed parsed = parse(example->text, flags);
		auto_buf struct buf found = { 0 };

		ck_assert_msg(parsed.result == SYNTAX_OK, "%s: %s", example->text,
		              parsed.error.text);
		for (const struct syntax_command *c = parsed.line.commands; c; c = c->next) {
			buf_add_str(&found, c->assignment_count ? "(" : "");
			add_words(&found, c->assignments, c->assignment_count);
			buf_add_str(&found, c->assignment_count ? ")" : "");
			add_words(&found, c->words, c->word_count);
			buf_add_str(&found, c->next ? "; " : "");
		}
		ck_assert_msg(streq(buf_str(&found), example->expected), "%s: found %s, not %s",
		              example->text, buf_str(&found), example->expected);
	}
}

START_TEST(removes_quotes)
{
	static const struct example examples[] = {
		{ "", "" },
		{ "grep -E 'a|b && c' notes.txt", "grep|-E|a|b && c|notes.txt" },
		{ "\\l's' \"\" a\\ b", "ls||a b" },
		{ "a \"\\$ \\` \\\" \\\\ \\n $ '\" $\"b\"", "a|$ ` \" \\ \\n $ '|b" },
		{ "l\\\ns \"a\\\nb\" 'a\\\nb' \\\\\nb", "ls|ab|a\\\nb|\\; b" },
		{ "a &\\\n& b $\\\n(c) 2\\\n>\\\n> f", "a; b|~~; c" },
		{ "a b#c # d \\\ne", "a|b#c; e" },
		{ "a $ b$ $% \\", "a|$|b$|$%|\\" },
		{ "$'\\x72\\155' $'\\t\\e\\'\\q\\x\\c'", "rm|\t\033'\\q\\x\\c" },
		{ "$'r\\0x'm $'\\cA\\c?\\x{41}\\1011'", "rm|\001\177AA1" },
		{ "$'\\u41\\u00e9\\u20ac\\U0001F600'", "A\xc3\xa9\xe2\x82\xac\xf0\x9f\x98\x80" },
	};

	check_commands(examples, ARRAY_LEN(examples), 0);
}
END_TEST

START_TEST(tells_computed_words_from_literal_ones)
{
	static const struct example examples[] = {
		{ "[ -f a ]", "[|-f|a|]" },
		{ "a b* c? d[ef] '*' g[ h] i[']'", "a|b~~|c~~|d~~|*|g[|h]|i[]" },
		{ "a[bc] d", "a~~|d" },
		{ "a b{c,d} {1..3} {a..z..2} {a}b,c} e{f,\"$g\"}", "a|b~~|~~|~~|~~|e~~" },
		{ "a {} @{u}..HEAD {a..} {a..1} {a},{b}", "a|{}|@{u}..HEAD|{a..}|{a..1}|{a},{b}" },
		{ "a {b','c} {1..'3'} \\{b,c}", "a|{b,c}|{1..3}|{b,c}" },
		{ "~/a b~c d=~ e=f:~ --g=~ '~'", "~|b~c|d=~|e=f:~|--g=~|~" },
		{ "a $b \"c$d\"e \"$((1))\" $[1] \"$*\"", "a|~~|c~|~|~~|~" },
		{ "a \"$@\" \"${b[@]}\" \"${!b}\" \"${b:-$@}\"", "a|~~|~~|~~|~~" },
		{ "a \"${#b[@]}\" \"${b:-c@d}\"", "a|~|~" },
		{ "a b[\"$c\"] <(d)", "a|b~~|~; d" },
	};
	static const struct example extended[] = {
		{ "a b!(c|d e) $@(f)", "a|b~~|~~" },
		{ "a @($(b)|'$(c)')", "a|~~; b" },
	};

	check_commands(examples, ARRAY_LEN(examples), 0);
	check_commands(extended, ARRAY_LEN(extended), SYNTAX_EXTGLOB);
	ck_assert_int_eq(result_of("a !(b)"), SYNTAX_INVALID);
}
END_TEST

START_TEST(separates_assignments_and_redirections)
{
	static const struct example examples[] = {
		{ "LC_ALL=C sort --color=auto a=b", "(LC_ALL=C)sort|--color=auto|a=b" },
		{ "a=* b+={c,d} e=$f", "(a=*|b+={c,d}|e=~)" },
		{ "'a'=b; 1a=b; a\\=b; =b", "a=b; 1a=b; a=b; =b" },
		{ "a[1 + $(b)]=c d", "b; (a~)d" },
		{ "a=1 >f b[1]=2 c", "(a=1|b[1]=2)c" },
		{ ">f a=(b $(c) # )\n[1 2]=d) e", "(a=~)e; c" },
		{ "declare -a a=(b $(c))", "declare|-a|a=~; c" },
		{ "2>&1 a 3 >f 4<f {fd}>f {a,b}>f &>f b >&-c", "a|3|~~|b|c" },
		{ "a 99999999999>f '2'>f >&2>f", "a|99999999999|2" },
		{ ">f if; a=b time", "if; (a=b)time" },
	};

	check_commands(examples, ARRAY_LEN(examples), 0);
}
END_TEST

START_TEST(finds_commands_at_any_depth)
{
	static const struct example examples[] = {
		{ "! time -p -- a | time b", "a; time|b" },
		{ "if a; then b; elif (c) then { d; } else e; fi", "a; b; c; d; e" },
		{ "for do in done $(a); do b; done; select c\nin d\n{ e; }", "a; b; e" },
		{ "for ((i = $(a); ${b//;/}; )) do c; done", "a; c" },
		{ "case $(a) in (esac|$(b)) c;& if) ;;& *) d\nesac", "a; b; c; d" },
		{ "[[ $(a) =~ ($(b) |c)|d && ! ( -f `e` || f < g ) ]]", "a; b; e" },
		{ "coproc a b; coproc c { d; }", "a|b; d" },
		{ "((a)); ((b) ); ((c); (d)); (($(e) + 1))", "b; c; d; e" },
		{ "a $((b)) $((c) ) $((d); (e)) <((f))", "a|~~|~~|~~|~; c; d; e; f" },
		{ "((a # $(b)\n) )", "a" },
		{ "a $(case b in c) d;; esac # )\n)", "a|~~; d" },
		{ "a `b \\`c\\` '\\$d'` \"`e \\\"f g\\\"`\"", "a|~~|~; b|~~|$d; c; e|f g" },
		{ "a ${b:-'$(c)'} \"${b:-'$(d)}'}\" \"${b#'$(e)'}\"", "a|~~|~~|~; d" },
		{ "a ${b:-<(c)} \"${b:-<(d)}\"", "a|~~|~; c" },
	};

	check_commands(examples, ARRAY_LEN(examples), 0);
}
END_TEST

START_TEST(reads_here_documents)
{
	static const struct example examples[] = {
		{ "cat <<EOF | rm x\nls\nEOF\npwd", "cat; rm|x; pwd" },
		{ "echo \"$(cat <<'EOF'\n) ' $(a)\nEOF\n)\"", "echo|~; cat" },
		{ "a <<A <<-B <<\\C\n'$(b)'\nA\n\t`c` \\$(d)\n\tB\n$(e)\nC\nf", "a; b; c; f" },
		{ "a <<E\nb\\\nE\n E\nE\\\n\nc", "a; c" },
		{ "a <<'E'\nb\\\nE\nc", "a; c" },
		{ "a <<E\nb\\\\\nE\nc", "a; c" },
		{ "a <<''\nb\n\nc", "a; c" },
		{ "a <<$(b)\n$(c)\n$(b)\nd", "a; c; d" },
		{ "a <<\"$b\"*\n$(c)\n$b*\nd", "a; d" },
		{ "a <<E $(b\nc)\nd\nE\ne", "a|~~; b; c; e" },
		{ "a $(b <<E\nc\nE) d", "a|~~|d; b" },
		{ "a <<A $(b <<B)\nA\nB\nA\nc", "a|~~; b; c" },
		{ "a <<-A\n\t$(b <<B\n\tB\n\tc)\n\tA", "a; b; c" },
		{ "a <<E\n$(b)", "a; b" },
	};

	check_commands(examples, ARRAY_LEN(examples), 0);
}
END_TEST

START_TEST(a_fault_that_bash_meets_late_hides_only_what_would_not_run)
{
	static const struct example examples[] = {
		{ "a `b <c> | d`; e", "a|~~; e" },
		{ "a `b\nc; )\nd`", "a|~~; b" },
		{ "a <<E\n$(b) $(c; ;) $(d)\nE\ne", "a; b; e" },
		{ "a <<E\n`b\nE\nc", "a; c" },
		{ "for ((;; ${a)) { b; }", "b" },
		{ "a $((b);;) $(( ${c ))", "a|~~|~~" },
	};

	check_commands(examples, ARRAY_LEN(examples), 0);
}
END_TEST

START_TEST(lists_functions)
{
	auto_parsed struct parsed parsed =
		parse("a() { function b-c (d); }; 'e'() (f); `g() { h; }; )`", 0);
	const struct syntax_function *first = parsed.line.functions;

	ck_assert_str_eq(first->name, "a");
	ck_assert_str_eq(first->next->name, "b-c");
	ck_assert_ptr_null(first->next->next);
}
END_TEST

static void check_range(const char *text, struct syntax_range range, const char *expected)
{
	auto_free char *found = xstrndup(text + range.begin, range.end - range.begin);

	ck_assert_str_eq(found, expected);
}

START_TEST(ranges_lie_in_the_callers_text)
{
	const char *text = " x=1 a 'b' >f ; <<-E\n\t`c \\$d \\`e\\``\n\tE";
	auto_parsed struct parsed parsed = parse(text, 0);
	const struct syntax_command *first = parsed.line.commands;
	const struct syntax_command *third = first->next->next;

	check_range(text, first->range, "x=1 a 'b' >f");
	check_range(text, first->words[1].range, "'b'");
	check_range(text, third->range, "c \\$d \\`e\\`");
	check_range(text, third->words[1].range, "\\$d");
	check_range(text, third->next->range, "e");
}
END_TEST

START_TEST(names_the_first_construct_that_is_not_plain)
{
	static const char *const examples[][3] = {
		{ "a 2> f $b", "a redirection", "2> f" },
		{ "a <<E\n$b\nE", "a here-document", "<<E" },
		{ "a=$(b) c", "an assignment", "a=$(b)" },
		{ "a \"b${c}\" *", "a parameter expansion", "${c}" },
		{ "a $(b >f)", "a command substitution", "$(b >f)" },
		{ "a $((1))", "an arithmetic expansion", "$((1))" },
		{ "a <(b)", "a process substitution", "<(b)" },
		{ "a b*", "a glob", "b*" },
		{ "a {b,c}", "a brace expansion", "{b,c}" },
		{ "a ~", "a tilde expansion", "~" },
		{ "a; (b $c) >f", "a subshell", "(b $c)" },
		{ "a() { b; }", "a function definition", "a() { b; }" },
		{ "[[ a ]]", "a conditional expression", "[[ a ]]" },
		{ "! a", "a negation", "!" },
	};
	auto_parsed struct parsed plain =
		parse("a '$b' | c \\* && [ d ] || e {}; f & g\nh # $i", 0);

	ck_assert_ptr_null(plain.line.not_plain);
	for (size_t i = 0; i < ARRAY_LEN(examples); i++) {
		auto_parsed struct parsed parsed = parse(examples[i][0], 0);

		ck_assert_pstr_eq(parsed.line.not_plain, examples[i][1]);
		check_range(examples[i][0], parsed.line.not_plain_range, examples[i][2]);
	}
}
END_TEST

START_TEST(errors_read_like_those_of_bash)
{
	static const struct example examples[] = {
		{ "a\nb )", "2: syntax error near unexpected token `)'" },
		{ "a >", "1: syntax error near unexpected token `newline'" },
		{ "if a; then fi", "1: syntax error near unexpected token `fi'" },
		{ "a |", "1: syntax error: unexpected end of file" },
		{ "a\n\"b\nc", "2: unexpected EOF while looking for matching `\"'" },
		{ "a $(b", "1: unexpected EOF while looking for matching `)'" },
		{ "[[ a b ]]", "1: unexpected token `b', conditional binary operator expected" },
		{ "[[ -f ]]", "1: unexpected argument `]]' to conditional unary operator" },
		{ "for ((a)) { b; }", "1: syntax error: arithmetic expression required" },
	};

	for (size_t i = 0; i < ARRAY_LEN(examples); i++) {
		auto_parsed struct parsed parsed = parse(examples[i].text, 0);
		auto_free char *found = xasprintf("%u: %s", parsed.error.line, parsed.error.text);

		ck_assert_str_eq(found, examples[i].expected);
	}
}
END_TEST

START_TEST(tells_incomplete_from_invalid)
{
	static const char *const incomplete[] = {
		"a &&",      "a |\n",      "'a",     "$'a\\'",        "`a",         "${a",
		"$((1",      "((1",        "(a",     "{ a }",         "a=(b\n",     "a[1",
		"a()",       "function a", "for a",  "while a",       "case a in",  "[[ a &&",
		"[[ a == b", "a >\\\n",    "fi\\\n", "if a <<E\nb\n", "$(a <<E\n)",
	};
	static const char *const invalid[] = {
		"a >\n",  ";",       "a;;",     "a & ;",  "()",         "{ }",      "a | ! b",
		"a (",    "a b ()",  "a() b",   "for",    "for a {",    "case a b", "coproc",
		"[[ a",   "[[ ]]",   "[[ a ==", "a=(;",   "a b=(c)",    "$(;",      "${a:-$(;)}",
		") \\\n", "((a)\n)", "a <<E >", "a <2>f", "{ (a) >f }", "in",
	};

	for (size_t i = 0; i < ARRAY_LEN(incomplete); i++)
		ck_assert_msg(result_of(incomplete[i]) == SYNTAX_INCOMPLETE, "%s", incomplete[i]);
	for (size_t i = 0; i < ARRAY_LEN(invalid); i++)
		ck_assert_msg(result_of(invalid[i]) == SYNTAX_INVALID, "%s", invalid[i]);
}
END_TEST

START_TEST(tells_a_prompt_to_read_on)
{
	static const struct {
		const char *text;
		bool unfinished;
	} examples[] = {
		{ "a <<E", true },        { "a <<E\nb\n", true },  { "a <<E <<F\nE\n", true },
		{ "a <<E\nE\\\n", true }, { "a \\\n", true },      { "a\\", true },
		{ "a <<E\nE", false },    { "a <<E\nE\n", false }, { "a \\\\\n", false },
		{ "a # \\\n", false },    { "a \\\n\n", false },   { "a `b <<E`", false },
	};

	for (size_t i = 0; i < ARRAY_LEN(examples); i++) {
		auto_parsed struct parsed parsed = parse(examples[i].text, 0);

		ck_assert_int_eq(parsed.result, SYNTAX_OK);
		ck_assert_msg(parsed.line.unfinished == examples[i].unfinished, "%s",
		              examples[i].text);
	}
}
END_TEST

START_TEST(a_nul_byte_is_invalid)
{
	auto_parsed struct parsed parsed = { 0 };

	ck_assert_int_eq(syntax_parse(&parsed.arena, "r\0m", 3, 0, &parsed.line, &parsed.error),
	                 SYNTAX_INVALID);
}
END_TEST

/* A shape is five parts, of which the second and the fourth are repeated. */
static enum syntax_result result_of_shape(const char *const shape[5], size_t count)
{
	auto_buf struct buf text = { 0 };

	for (size_t part = 0; part < 5; part++)
		for (size_t i = 0; i < (part % 2 ? count : 1); i++)
			buf_add_str(&text, shape[part]);
	return result_of(buf_str(&text));
}

START_TEST(nesting_stops_at_the_limit)
{
	static const char *const shapes[][5] = {
		{ "", "( ", "a", " )", "" },
		{ "", "(", "a", ") ", "" },
		{ "", "(", "1", ")", "" },
		{ "", "{ ", "a", "; }", "" },
		{ "", "f() { ", "a", "; }", "" },
		{ "", "coproc a { ", "a", "; }", "" },
		{ "", "if a; then ", "a", "; fi", "" },
		{ "", "while ", "a", "; do a; done", "" },
		{ "", "for a do ", "a", "; done", "" },
		{ "", "case a in a) ", "a", ";; esac", "" },
		{ "", "a $(", "a", ")", "" },
		{ "", "a \"$(", "a", ")\"", "" },
		{ "", "a <(", "a", ")", "" },
		{ "", "a=($(", "a", "))", "" },
		{ "", "[[ a == @($(", "a", ")) ]]", "" },
		{ "", "${a:-", "a", "}", "" },
		{ "", "\"${a:-''", "a", "}\"", "" },
		{ "", "$((", "1", "))", "" },
		{ "", "$[", "1", "]", "" },
		{ "$((", "(", "1", ")", "))" },
		{ "[[ ", "( ", "a", " )", " ]]" },
	};

	for (size_t i = 0; i < ARRAY_LEN(shapes); i++) {
		const char *const *shape = shapes[i];
		/* Two of the shapes hold two constructs in each round. */
		size_t limit = strstr(shape[1], "($(") ? NESTING_MAX / 2 : NESTING_MAX;

		ck_assert_msg(result_of_shape(shape, limit) == SYNTAX_OK, "%s", shape[1]);
		ck_assert_msg(result_of_shape(shape, limit + 1) == SYNTAX_TOO_DEEP, "%s", shape[1]);
		ck_assert_msg(result_of_shape(shape, 50000) == SYNTAX_TOO_DEEP, "%s", shape[1]);
	}
}
END_TEST

START_TEST(nesting_counts_where_a_fault_would_not)
{
	static const char *const shapes[][5] = {
		{ "`", "$(", "a", ")", "`" },
		{ "a <<E\n", "$(", "a", ")", "\nE" },
	};

	for (size_t i = 0; i < ARRAY_LEN(shapes); i++)
		ck_assert_int_eq(result_of_shape(shapes[i], NESTING_MAX + 1), SYNTAX_TOO_DEEP);
}
END_TEST

/* Were any of these read again at each level, the parser's allowance of steps would run out. */
START_TEST(ambiguous_brackets_are_not_read_again_and_again)
{
	static const char *const shapes[][5] = {
		{ "", "$((", "a", ") )", "" },          { "", "((a $( ", "a", ")) )", "" },
		{ "", "(($(", "a", ")))", "" },         { "", "for (($(", "a", ");;)) { a; }", "" },
		{ "", "$((\"${a:-", "a", "}\"))", "" },
	};

	for (size_t i = 0; i < ARRAY_LEN(shapes); i++)
		ck_assert_msg(result_of_shape(shapes[i], 60) == SYNTAX_OK, "%s", shapes[i][1]);
}
END_TEST

START_TEST(length_is_not_nesting)
{
	static const char *const shapes[][5] = {
		{ "", "a;", "", "", "" },
		{ "", "a|", "a", "&&a", "" },
		{ "", "! time ", "a", " b", "" },
		{ "if a; then a; ", "elif a; then a; ", "fi", "", "" },
		{ "case a in ", "a) a;;", "a", "|a", ") esac" },
		{ "[[ ", "! ", "a", " && a", " ]]" },
		{ "", "a <<E\nE\n", "", "", "" },
		{ "a ", "{", "a", ",}", "" },
		{ "", "((a) );$((1));`a`;", "", "", "" },
	};

	for (size_t i = 0; i < ARRAY_LEN(shapes); i++)
		ck_assert_msg(result_of_shape(shapes[i], 50000) == SYNTAX_OK, "%s", shapes[i][1]);
}
END_TEST

START_TEST(one_line_announces_as_many_here_documents_as_in_bash)
{
	static const char *const shape[5] = { "a", " <<E", "", "\nE", "" };

	ck_assert_int_eq(result_of_shape(shape, 16), SYNTAX_OK);
	ck_assert_int_eq(result_of_shape(shape, 17), SYNTAX_INVALID);
}
END_TEST

void unit_add_tests(TCase *tests)
{
	tcase_add_test(tests, removes_quotes);
	tcase_add_test(tests, tells_computed_words_from_literal_ones);
	tcase_add_test(tests, separates_assignments_and_redirections);
	tcase_add_test(tests, finds_commands_at_any_depth);
	tcase_add_test(tests, reads_here_documents);
	tcase_add_test(tests, a_fault_that_bash_meets_late_hides_only_what_would_not_run);
	tcase_add_test(tests, lists_functions);
	tcase_add_test(tests, ranges_lie_in_the_callers_text);
	tcase_add_test(tests, names_the_first_construct_that_is_not_plain);
	tcase_add_test(tests, errors_read_like_those_of_bash);
	tcase_add_test(tests, tells_incomplete_from_invalid);
	tcase_add_test(tests, tells_a_prompt_to_read_on);
	tcase_add_test(tests, a_nul_byte_is_invalid);
	tcase_add_test(tests, nesting_stops_at_the_limit);
	tcase_add_test(tests, nesting_counts_where_a_fault_would_not);
	tcase_add_test(tests, ambiguous_brackets_are_not_read_again_and_again);
	tcase_add_test(tests, length_is_not_nesting);
	tcase_add_test(tests, one_line_announces_as_many_here_documents_as_in_bash);
}
