/* The expression between [[ and ]]. */
#include "syntax/parser.h"

#define UNARY_OPERATORS \
	" -a -b -c -d -e -f -g -h -k -n -o -p -r -s -t -u -v -w -x -z -G -L -N -O -R -S "
#define BINARY_OPERATORS " -ef -eq -ge -gt -le -lt -ne -nt -ot "

static void parse_expression(struct parser *p);

static bool at_operand(const struct parser *p)
{
	return p->token.kind == TOKEN_WORD && p->token.keyword != KEYWORD_TEST_END;
}

static void next_on_any_line(struct parser *p)
{
	token_next(p, LEX_ARGUMENT);
	token_skip_newlines(p, LEX_ARGUMENT);
}

static void parse_last_operand(struct parser *p, unsigned mode, const char *complaint)
{
	token_next(p, mode);
	if (!at_operand(p))
		parser_fail_token(p, "unexpected argument ", complaint);
	next_on_any_line(p);
}

/* What follows a first operand, which may be nothing. */
static void parse_comparison(struct parser *p)
{
	unsigned mode = LEX_ARGUMENT;

	token_next(p, LEX_ARGUMENT);
	if (p->token.keyword == KEYWORD_TEST_END || p->token.kind == TOKEN_AND_OR ||
	    p->token.kind == TOKEN_CLOSE)
		return;
	if (token_is_among(p, " = == != "))
		mode = LEX_PATTERN;
	else if (token_is_among(p, " =~ "))
		mode = LEX_REGEX;
	else if (p->token.kind != TOKEN_COMPARE && !token_is_among(p, BINARY_OPERATORS))
		parser_fail_token(p, "unexpected token ", ", conditional binary operator expected");
	parse_last_operand(p, mode, " to conditional binary operator");
}

static void parse_parentheses(struct parser *p)
{
	parser_enter(p);
	parse_expression(p);
	if (p->token.kind != TOKEN_CLOSE)
		parser_fail_token(p, "unexpected token ", ", expected `)'");
	parser_leave(p);
	next_on_any_line(p);
}

/* The expression after the current token. */
static void parse_expression(struct parser *p)
{
	do {
		do {
			next_on_any_line(p);
		} while (p->token.keyword == KEYWORD_BANG);
		if (p->token.kind == TOKEN_OPEN)
			parse_parentheses(p);
		else if (token_is_among(p, UNARY_OPERATORS))
			parse_last_operand(p, LEX_ARGUMENT, " to conditional unary operator");
		else if (at_operand(p))
			parse_comparison(p);
		else
			parser_fail_token(p, "unexpected token ", " in conditional command");
	} while (p->token.kind == TOKEN_AND_OR);
}

void parse_condition(struct parser *p)
{
	parse_expression(p);
	if (p->token.keyword != KEYWORD_TEST_END)
		parser_fail_token(p, "syntax error in conditional expression: unexpected token ",
		                  "");
}
