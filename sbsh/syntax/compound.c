/* Compound commands. Each rule here ends at its last token, not after it. */
#include <string.h>

#include "syntax/parser.h"

static void expect(struct parser *p, enum token_kind kind)
{
	if (p->token.kind != kind)
		parser_unexpected(p);
}

static void expect_keyword(struct parser *p, enum keyword keyword)
{
	if (p->token.keyword != keyword)
		parser_unexpected(p);
}

/* The commands after the current token, of which there must be some. */
static void parse_body(struct parser *p)
{
	token_next(p, LEX_COMMAND);
	if (!parse_list(p))
		parser_unexpected(p);
}

static void parse_body_until(struct parser *p, enum keyword end)
{
	parse_body(p);
	expect_keyword(p, end);
}

static void parse_group(struct parser *p)
{
	parse_body_until(p, KEYWORD_GROUP_END);
}

static void parse_subshell(struct parser *p)
{
	parse_body(p);
	expect(p, TOKEN_CLOSE);
}

static void parse_if(struct parser *p)
{
	do {
		parse_body_until(p, KEYWORD_THEN);
		parse_body(p);
	} while (p->token.keyword == KEYWORD_ELIF);
	if (p->token.keyword == KEYWORD_ELSE)
		parse_body(p);
	expect_keyword(p, KEYWORD_FI);
}

static void parse_while(struct parser *p)
{
	parse_body_until(p, KEYWORD_DO);
	parse_body_until(p, KEYWORD_DONE);
}

static void parse_loop_body(struct parser *p)
{
	if (p->token.kind == TOKEN_SEMICOLON)
		token_next(p, LEX_COMMAND);
	token_skip_newlines(p, LEX_COMMAND);
	if (p->token.keyword == KEYWORD_GROUP) {
		parse_group(p);
		return;
	}
	expect_keyword(p, KEYWORD_DO);
	parse_body_until(p, KEYWORD_DONE);
}

/* NAME [in WORDS] and a body, as both for and select have them. */
static void parse_word_loop(struct parser *p)
{
	token_next(p, LEX_ARGUMENT);
	expect(p, TOKEN_WORD);
	token_next(p, LEX_ARGUMENT);
	if (p->token.keyword == KEYWORD_GROUP)
		parser_unexpected(p);
	if (p->token.kind == TOKEN_NEWLINE) {
		token_skip_newlines(p, LEX_COMMAND);
		expect(p, TOKEN_WORD);
	}
	if (p->token.keyword == KEYWORD_IN) {
		do {
			token_next(p, LEX_ARGUMENT);
		} while (p->token.kind == TOKEN_WORD);
	}
	parse_loop_body(p);
}

static void check_three_expressions(struct parser *p)
{
	struct word ignored = { 0 };
	size_t semicolons = 0;

	p->at.skimming = true;
	for (int byte; (byte = parser_take(p)) != END_OF_TEXT;) {
		/* What is left open in the last expression is no fault until it is expanded. */
		if (byte == ';' && ++semicolons == 2 &&
		    !memchr(p->at.source->text + p->at.pos, ';', p->at.end - p->at.pos))
			return;
		if (byte != '$' || parser_peek(p) != '[')
			quote_read_any(p, &ignored, byte);
	}
	if (semicolons != 2)
		parser_fail(p, SYNTAX_INVALID, p->at.pos, "syntax error: %s",
		            semicolons < 2 ? "arithmetic expression required" : "`;' unexpected");
}

static void parse_for(struct parser *p)
{
	struct syntax_range inside;

	if (token_peek(p) != '(') {
		parse_word_loop(p);
		return;
	}
	token_next(p, LEX_ARGUMENT);
	if (!parser_accept(p, '('))
		parser_unexpected(p);
	if (!pair_read_arithmetic(p, &inside)) {
		token_next(p, LEX_ARGUMENT);
		parser_unexpected(p);
	}
	if (!parser_try(p, p->at.source, inside, check_three_expressions)) {
		const struct syntax_error error = p->error;

		parser_fail(p, SYNTAX_INVALID, inside.begin, "%s", error.text);
	}
	token_next(p, LEX_COMMAND);
	parse_loop_body(p);
}

static void parse_case_patterns(struct parser *p)
{
	if (p->token.kind == TOKEN_OPEN)
		token_next(p, LEX_ARGUMENT);
	for (;; token_next(p, LEX_ARGUMENT)) {
		expect(p, TOKEN_WORD);
		token_next(p, LEX_ARGUMENT);
		if (p->token.kind != TOKEN_BAR)
			break;
	}
	expect(p, TOKEN_CLOSE);
}

static void parse_case(struct parser *p)
{
	token_next(p, LEX_ARGUMENT);
	expect(p, TOKEN_WORD);
	token_next(p, LEX_ARGUMENT);
	token_skip_newlines(p, LEX_ARGUMENT);
	expect_keyword(p, KEYWORD_IN);
	do {
		token_next(p, LEX_ARGUMENT);
		token_skip_newlines(p, LEX_ARGUMENT);
		if (p->token.keyword == KEYWORD_ESAC)
			return;
		parse_case_patterns(p);
		token_next(p, LEX_COMMAND);
		parse_list(p);
	} while (p->token.kind == TOKEN_CASE_BREAK);
	expect_keyword(p, KEYWORD_ESAC);
}

/* Reads ((a)). Leaves ((a) ) and ((a); b) alone, which are subshells. */
static bool parse_arithmetic(struct parser *p)
{
	if (parser_peek(p) != '(')
		return false;

	const struct cursor at = p->at;
	const struct token token = p->token;
	struct syntax_range inside;

	p->at.pos++;
	if (pair_read_arithmetic(p, &inside)) {
		p->token.word.range.end = p->at.pos;
		return true;
	}
	/* Bash misparses a line that ends just where it looks for the second parenthesis. */
	if (p->at.pos == p->at.end || p->at.source->text[p->at.pos] == '\n')
		parser_fail(p, p->at.ends_in_backslash ? SYNTAX_INCOMPLETE : SYNTAX_INVALID,
		            token.word.range.begin,
		            "syntax error near `((': write `( (' for a subshell in a subshell");
	p->at = at;
	p->token = token;
	return false;
}

static const struct compound {
	parser_rule *rule;
	const char *name;
} compounds[KEYWORD_THEN] = {
	[KEYWORD_IF] = { parse_if, "an if command" },
	[KEYWORD_WHILE] = { parse_while, "a while loop" },
	[KEYWORD_UNTIL] = { parse_while, "an until loop" },
	[KEYWORD_FOR] = { parse_for, "a for loop" },
	[KEYWORD_SELECT] = { parse_word_loop, "a select loop" },
	[KEYWORD_CASE] = { parse_case, "a case command" },
	[KEYWORD_GROUP] = { parse_group, "a command group" },
};

static void parse_nested(struct parser *p, parser_rule *rule)
{
	parser_enter(p);
	rule(p);
	parser_leave(p);
}

/* Returns the name of what it has read, or NULL. */
static const char *parse_any(struct parser *p)
{
	const enum keyword keyword = p->token.keyword;

	if (p->token.kind == TOKEN_OPEN) {
		if (parse_arithmetic(p))
			return "an arithmetic command";
		parse_nested(p, parse_subshell);
		return "a subshell";
	}
	if (keyword == KEYWORD_TEST) {
		parse_condition(p);
		return "a conditional expression";
	}
	if (keyword >= ARRAY_LEN(compounds) || !compounds[keyword].rule)
		return NULL;
	parse_nested(p, compounds[keyword].rule);
	return compounds[keyword].name;
}

size_t parse_compound(struct parser *p)
{
	const size_t begin = p->token.word.range.begin;
	const char *name = parse_any(p);

	if (!name)
		return 0;

	size_t end = p->token.word.range.end;

	parser_note(p, name, begin, end);
	token_next(p, LEX_COMMAND);
	/* A reserved word may follow the command at once, but not its redirections. */
	for (size_t next; (next = parse_redirection(p, LEX_ARGUMENT)); end = next)
		p->token.keyword = KEYWORD_NONE;
	return end;
}
