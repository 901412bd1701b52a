/* Simple commands, redirections, function definitions and coprocesses. */
#include <string.h>

#include "syntax/parser.h"

/* The builtins whose arguments may be arrays. */
#define DECLARATIONS " alias declare eval export let local readonly typeset "

static bool at_redirection(const struct parser *p)
{
	return p->token.kind >= TOKEN_DESCRIPTOR && p->token.kind <= TOKEN_HEREDOC_TABS;
}

bool parse_at_command(const struct parser *p)
{
	if (p->token.kind == TOKEN_WORD)
		return p->token.keyword < KEYWORD_THEN;
	return p->token.kind == TOKEN_OPEN || at_redirection(p);
}

static void expect_word(struct parser *p, unsigned mode)
{
	token_next(p, mode);
	if (p->token.kind != TOKEN_WORD)
		parser_unexpected(p);
}

/* A delimiter is never expanded, so what looks like a command in it is none. */
static void parse_delimiter(struct parser *p, bool strips_tabs)
{
	const bool was_skimming = p->at.skimming;

	p->at.skimming = true;
	expect_word(p, LEX_VERBATIM);
	p->at.skimming = was_skimming;
	heredoc_announce(p, strips_tabs);
}

size_t parse_redirection(struct parser *p, unsigned mode)
{
	const size_t begin = p->token.word.range.begin;

	if (!at_redirection(p))
		return 0;
	if (p->token.kind == TOKEN_DESCRIPTOR)
		token_next(p, LEX_ARGUMENT);

	const enum token_kind kind = p->token.kind;
	const bool is_heredoc = kind == TOKEN_HEREDOC || kind == TOKEN_HEREDOC_TABS;

	if (is_heredoc)
		parse_delimiter(p, kind == TOKEN_HEREDOC_TABS);
	else
		expect_word(p, kind == TOKEN_DUPLICATE ? LEX_DESCRIPTOR : LEX_ARGUMENT);

	const size_t end = p->token.word.range.end;

	parser_note(p, is_heredoc ? "a here-document" : "a redirection", begin, end);
	token_next(p, mode);
	return end;
}

/* From the token after the name on. */
static void parse_function(struct parser *p, const struct token *name, size_t begin)
{
	if (p->token.kind == TOKEN_OPEN && token_peek(p) == ')') {
		p->at.pos++;
		token_next(p, LEX_COMMAND);
	}
	token_skip_newlines(p, LEX_COMMAND);
	/* Bash rejects any other name when it comes to define the function. */
	if (!p->at.skimming && !name->quoted && !name->word.computed) {
		struct syntax_function *function = arena_alloc(p->arena, sizeof(*function));

		function->name = name->word.text;
		*p->tails.function = function;
		p->tails.function = &function->next;
	}

	size_t end = parse_compound(p);

	if (!end)
		parser_unexpected(p);
	parser_note(p, "a function definition", begin, end);
}

/* A simple command in the making. Its words lie on the parser's stack, from base on. */
struct simple {
	struct syntax_command command;
	struct syntax_command **link; /* Its place in the list, ahead of the commands within it. */
	size_t base;
	unsigned mode;
};

static void add_word(struct parser *p, struct simple *simple)
{
	struct syntax_word word = p->token.word;
	struct syntax_command *command = &simple->command;

	command->range.end = word.range.end;
	if (p->token.assignment) {
		parser_note(p, "an assignment", word.range.begin, word.range.end);
		command->assignment_count++;
		simple->mode = LEX_COMMAND;
	} else if (command->word_count++ == 0) {
		bool declares = (simple->mode & LEX_ARRAY) && token_is_among(p, DECLARATIONS);

		simple->mode = declares ? LEX_ARRAY : LEX_ARGUMENT;
	}
	word.range = source_locate(p, word.range);
	buf_add(&p->stack, &word, sizeof(word));
}

static bool add_redirection(struct parser *p, struct simple *simple)
{
	if (!at_redirection(p))
		return false;
	/* Only redirections that lead the command leave arrays and subscripts possible. */
	if (p->stack.len > simple->base)
		simple->mode &= LEX_PREFIX;
	simple->command.range.end = parse_redirection(p, simple->mode);
	return true;
}

static void record(struct parser *p, const struct simple *simple)
{
	const size_t size = p->stack.len - simple->base;
	struct syntax_command *command = arena_alloc(p->arena, sizeof(*command));
	struct syntax_word *words = arena_alloc(p->arena, size);

	memcpy(words, buf_str(&p->stack) + simple->base, size);
	*command = simple->command;
	command->assignments = words;
	command->words = words + command->assignment_count;
	command->range = source_locate(p, command->range);
	command->next = *simple->link;
	*simple->link = command;
	if (!command->next)
		p->tails.command = &command->next;
}

static bool at_reserved_word(const struct parser *p)
{
	return p->token.keyword != KEYWORD_NONE && p->token.keyword != KEYWORD_TIME;
}

/* Reads the first word. Returns true if that names a function or coprocess, now read as well. */
static bool parse_named(struct parser *p, struct simple *simple, bool in_coproc)
{
	const struct token name = p->token;

	add_word(p, simple);
	token_next(p, in_coproc ? LEX_SUBSCRIPT | LEX_ARRAY : simple->mode);
	if (in_coproc)
		return parse_compound(p);
	if (p->token.kind != TOKEN_OPEN)
		return false;
	if (token_peek(p) != ')') {
		token_next(p, LEX_COMMAND);
		parser_unexpected(p);
	}
	parse_function(p, &name, name.word.range.begin);
	return true;
}

static void parse_elements(struct parser *p, struct simple *simple)
{
	do {
		for (; p->token.kind == TOKEN_WORD; token_next(p, simple->mode))
			add_word(p, simple);
	} while (add_redirection(p, simple));
}

static void parse_simple(struct parser *p, bool in_coproc)
{
	const bool starts_with_name = p->token.kind == TOKEN_WORD && !p->token.assignment;
	struct simple simple = {
		.command.range = p->token.word.range,
		.link = p->tails.command,
		.base = p->stack.len,
		.mode = LEX_COMMAND,
	};

	if (!parse_at_command(p) || at_reserved_word(p))
		parser_unexpected(p);
	if (!starts_with_name || !parse_named(p, &simple, in_coproc)) {
		/* After "coproc NAME", reserved words count as at the start of a command. */
		if (!(in_coproc && starts_with_name && at_reserved_word(p)))
			parse_elements(p, &simple);
		if (!p->at.skimming)
			record(p, &simple);
	}
	buf_resize(&p->stack, simple.base);
}

void parse_command(struct parser *p)
{
	const struct syntax_range first = p->token.word.range;

	if (p->token.keyword == KEYWORD_FUNCTION) {
		expect_word(p, LEX_ARGUMENT);

		const struct token name = p->token;

		token_next(p, LEX_COMMAND);
		parse_function(p, &name, first.begin);
	} else if (p->token.keyword == KEYWORD_COPROC) {
		parser_note(p, "a coprocess", first.begin, first.end);
		token_next(p, LEX_COMMAND);
		if (!parse_compound(p))
			parse_simple(p, true);
	} else if (!parse_compound(p)) {
		parse_simple(p, false);
	}
}
