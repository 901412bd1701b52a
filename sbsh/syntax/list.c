/* Scripts, lists and pipelines. All are loops, so their length costs no stack. */
#include "syntax/parser.h"

static void next_command(struct parser *p)
{
	token_next(p, LEX_COMMAND);
	token_skip_newlines(p, LEX_COMMAND);
}

static bool accept_option(struct parser *p, const char *option)
{
	if (!token_is_among(p, option))
		return false;
	token_next(p, LEX_COMMAND);
	return true;
}

/* Any run of ! and time. Returns true if the pipeline after it is empty, as it may be. */
static bool parse_pipeline_prefix(struct parser *p)
{
	enum keyword last = KEYWORD_NONE;

	while (p->token.keyword == KEYWORD_BANG || p->token.keyword == KEYWORD_TIME) {
		last = p->token.keyword;
		parser_note(p, last == KEYWORD_BANG ? "a negation" : "the keyword time",
		            p->token.word.range.begin, p->token.word.range.end);
		token_next(p, LEX_COMMAND);
		if (last == KEYWORD_TIME) {
			accept_option(p, " -p ");
			accept_option(p, " -- ");
		}
	}
	if (p->token.kind == TOKEN_CLOSE)
		return last == KEYWORD_TIME && p->at.in_substitution;
	return last && (p->token.kind == TOKEN_NEWLINE || p->token.kind == TOKEN_SEMICOLON);
}

static void parse_pipeline(struct parser *p)
{
	if (parse_pipeline_prefix(p))
		return;
	parse_command(p);
	while (p->token.kind == TOKEN_BAR || p->token.kind == TOKEN_BAR_AMPERSAND) {
		next_command(p);
		parse_command(p);
	}
}

static void parse_and_or(struct parser *p)
{
	parse_pipeline(p);
	while (p->token.kind == TOKEN_AND_OR) {
		next_command(p);
		parse_pipeline(p);
	}
}

/* Commands up to a newline, or up to whatever cannot go on with them. */
static void parse_line(struct parser *p)
{
	do {
		parse_and_or(p);
		if (p->token.kind != TOKEN_SEMICOLON && p->token.kind != TOKEN_AMPERSAND)
			return;
		token_next(p, LEX_COMMAND);
	} while (parse_at_command(p));
}

bool parse_list(struct parser *p)
{
	bool found = false;

	do {
		token_skip_newlines(p, LEX_COMMAND);
		if (!parse_at_command(p))
			break;
		parse_line(p);
		found = true;
	} while (p->token.kind == TOKEN_NEWLINE);
	return found;
}

void parse_script(struct parser *p)
{
	/* Text in backquotes is a script too, and is read to its end. */
	const bool stops_early = p->first_command_only;

	p->first_command_only = false;
	for (next_command(p); p->token.kind != TOKEN_END; next_command(p)) {
		parse_line(p);
		if (p->token.kind != TOKEN_NEWLINE)
			parser_unexpected(p);
		/* Bash runs each line before it reads the next. */
		parser_keep(p);
		if (stops_early)
			return;
	}
}

void parse_substitution(struct parser *p)
{
	const size_t begin = p->at.pos;

	token_next(p, LEX_COMMAND);
	parse_list(p);
	if (p->token.kind == TOKEN_END)
		parser_unclosed(p, begin, ')');
	if (p->token.kind != TOKEN_CLOSE)
		parser_unexpected(p);
}
