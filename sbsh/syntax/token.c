/* Blanks, comments, newlines and operators. */
#include <string.h>

#include "syntax/parser.h"

/* Every start of an operator is an operator too, and comes before it. */
static const struct {
	char text[4];
	enum token_kind kind;
} operators[] = {
	{ "|", TOKEN_BAR },         { "||", TOKEN_AND_OR },      { "|&", TOKEN_BAR_AMPERSAND },
	{ "&", TOKEN_AMPERSAND },   { "&&", TOKEN_AND_OR },      { "&>", TOKEN_REDIRECT },
	{ "&>>", TOKEN_REDIRECT },  { ";", TOKEN_SEMICOLON },    { ";&", TOKEN_CASE_BREAK },
	{ ";;", TOKEN_CASE_BREAK }, { ";;&", TOKEN_CASE_BREAK }, { ">", TOKEN_COMPARE },
	{ ">>", TOKEN_REDIRECT },   { ">|", TOKEN_REDIRECT },    { ">&", TOKEN_DUPLICATE },
	{ "<", TOKEN_COMPARE },     { "<>", TOKEN_REDIRECT },    { "<&", TOKEN_DUPLICATE },
	{ "<<", TOKEN_HEREDOC },    { "<<<", TOKEN_REDIRECT },   { "<<-", TOKEN_HEREDOC_TABS },
	{ "(", TOKEN_OPEN },        { ")", TOKEN_CLOSE },
};

static void set_token(struct parser *p, enum token_kind kind, size_t begin, size_t end)
{
	p->token = (struct token){ .kind = kind, .word = { .text = "", .range = { begin, end } } };
}

/* Reads the longest operator at the cursor. <( and >( are none: they start words. */
static bool read_operator(struct parser *p)
{
	const size_t begin = p->at.pos;
	char text[sizeof(operators[0].text)] = { (char)parser_peek(p) };
	size_t len = 0;

	for (size_t i = 0; i < ARRAY_LEN(operators) && len < sizeof(text) - 1; i++) {
		if (memcmp(operators[i].text, text, sizeof(text)) != 0)
			continue;
		set_token(p, operators[i].kind, begin, ++p->at.pos);
		if (++len < sizeof(text) - 1)
			text[len] = (char)parser_peek(p);
		if (!text[len])
			break;
	}
	if (len == 1 && p->token.kind == TOKEN_COMPARE && text[1] == '(') {
		p->at.pos = begin;
		return false;
	}
	return len > 0;
}

static void skip_comment(struct parser *p)
{
	const char *here = p->at.source->text + p->at.pos;
	const char *newline = memchr(here, '\n', p->at.end - p->at.pos);
	size_t len = newline ? (size_t)(newline - here) : p->at.end - p->at.pos;

	p->at.pos += len;
	p->steps += len;
}

/* Bash ends every text with a newline, so a redirection at the very end lacks its word for good. */
static void read_line_end(struct parser *p)
{
	const size_t begin = p->at.pos;
	bool real = parser_take(p) == '\n';

	if (!real && p->at.gave_last_newline) {
		set_token(p, TOKEN_END, begin, begin);
		return;
	}
	p->at.gave_last_newline = !real;
	heredoc_read_bodies(p);
	set_token(p, TOKEN_NEWLINE, begin, begin + real);
}

int token_peek(struct parser *p)
{
	int byte;

	while ((byte = parser_peek(p)) == ' ' || byte == '\t')
		p->at.pos++;
	return byte;
}

void token_next(struct parser *p, unsigned mode)
{
	int byte = token_peek(p);

	if (byte == '#')
		skip_comment(p);
	if (byte == '#' || byte == '\n' || byte == END_OF_TEXT) {
		read_line_end(p);
	} else if (byte == '-' && (mode & LEX_DESCRIPTOR)) {
		p->at.pos++;
		set_token(p, TOKEN_WORD, p->at.pos - 1, p->at.pos);
	} else if (is_name_byte(byte) || (mode & LEX_REGEX) || !read_operator(p)) {
		word_read(p, mode);
	}
}

void token_skip_newlines(struct parser *p, unsigned mode)
{
	while (p->token.kind == TOKEN_NEWLINE)
		token_next(p, mode);
}

bool token_is_among(const struct parser *p, const char *words)
{
	const char *text = p->token.word.text;

	if (p->token.kind != TOKEN_WORD || p->token.quoted || p->token.word.computed || !*text)
		return false;

	size_t len = strlen(text);

	for (const char *found = words; (found = strstr(found + 1, text));)
		if (found[-1] == ' ' && found[len] == ' ')
			return true;
	return false;
}
