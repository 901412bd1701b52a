/* Syntax errors, in bash's words, and the limit on nesting. */
#include <stdio.h>

#include "base/contract.h"
#include "syntax/parser.h"

#define SPELLING_MAX 160

void parser_fail(struct parser *p, enum syntax_result result, size_t offset, const char *format,
                 ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(p->error.text, sizeof(p->error.text), format, args);
	va_end(args);
	p->error_offset = source_locate(p, (struct syntax_range){ offset, offset }).begin;
	p->result = result;
	longjmp(*p->on_fault, 1);
}

void parser_fail_token(struct parser *p, const char *before, const char *after)
{
	struct syntax_range range = p->token.word.range;
	size_t len = range.end - range.begin;
	/* The next line could still change a token that touches a last line continuation. */
	bool open = p->at.ends_in_backslash && p->token.kind != TOKEN_CLOSE;
	enum syntax_result result = open ? SYNTAX_INCOMPLETE : SYNTAX_INVALID;

	if (p->token.kind == TOKEN_END)
		parser_fail(p, SYNTAX_INCOMPLETE, range.begin,
		            "syntax error: unexpected end of file");
	if (p->token.kind == TOKEN_NEWLINE)
		parser_fail(p, result, range.begin, "%s`newline'%s", before, after);
	parser_fail(p, result, range.begin, "%s`%.*s'%s", before,
	            len < SPELLING_MAX ? (int)len : SPELLING_MAX, p->at.source->text + range.begin,
	            after);
}

void parser_unexpected(struct parser *p)
{
	parser_fail_token(p, "syntax error near unexpected token ", "");
}

void parser_unclosed(struct parser *p, size_t opened_at, int closer)
{
	parser_fail(p, SYNTAX_INCOMPLETE, opened_at,
	            "unexpected EOF while looking for matching `%c'", closer);
}

void parser_too_deep(struct parser *p)
{
	parser_fail(p, SYNTAX_TOO_DEEP, p->at.pos, "nesting is deeper than the limit of %d levels",
	            NESTING_MAX);
}

void parser_check_steps(struct parser *p)
{
	if (p->steps > p->steps_max)
		parser_fail(
			p, SYNTAX_TOO_DEEP, p->at.pos,
			"too many nested brackets that can be read in two ways; split the line");
}

void parser_enter(struct parser *p)
{
	parser_check_steps(p);
	if (++p->depth > NESTING_MAX)
		parser_too_deep(p);
}

void parser_leave(struct parser *p)
{
	p->depth--;
}
