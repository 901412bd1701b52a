/* Parameters, substitutions and arithmetic, and the commands within them. */
#include <string.h>

#include "syntax/parser.h"

#define COMMAND_SUBSTITUTION "a command substitution"
#define ARITHMETIC_EXPANSION "an arithmetic expansion"

static void finish(struct parser *p, struct word *word, const char *what, size_t begin, bool splits)
{
	word_compute(p, word, splits);
	if (word->verbatim)
		buf_add(&p->stack, p->at.source->text + begin, p->at.pos - begin);
	parser_note(p, what, begin, p->at.pos);
}

/* Defers what lies between begin and the closing byte that was just taken. */
static void defer_inside(struct parser *p, size_t begin, parser_rule *rule)
{
	parser_defer(p, p->at.source, (struct syntax_range){ begin, p->at.pos - 1 }, rule);
}

void expansion_find_in_text(struct parser *p)
{
	struct word ignored = { 0 };

	for (int byte; (byte = parser_take(p)) != END_OF_TEXT; parser_keep(p)) {
		if (byte == '\\')
			parser_take_raw(p);
		else if (byte == '$')
			expansion_read_dollar(p, &ignored, QUOTING_TEXT);
		else if (byte == '`')
			expansion_read_backquotes(p, &ignored, QUOTING_TEXT);
	}
}

static void find_in_pattern(struct parser *p)
{
	struct word ignored = { 0 };

	for (int byte; (byte = parser_take(p)) != END_OF_TEXT; parser_keep(p))
		quote_read_any(p, &ignored, byte);
}

void expansion_read_pattern(struct parser *p)
{
	const size_t begin = p->at.pos;

	pair_skim(p, PAIR_PATTERN, 1);
	defer_inside(p, begin, find_in_pattern);
}

static void read_commands(struct parser *p, size_t opened_at)
{
	if (p->at.skimming && source_skip_pair(p, PAIR_GRAMMAR, opened_at))
		return;

	const struct heredocs outer = p->at.waiting;
	const bool was_in_substitution = p->at.in_substitution;

	p->at.waiting.count = p->at.waiting.inherited = 0;
	p->at.in_substitution = true;
	parse_substitution(p);
	p->at.in_substitution = was_in_substitution;
	heredoc_resume(p, &outer);
	if (p->at.skimming)
		source_end_pair(p, PAIR_GRAMMAR, opened_at);
}

/* $((a)) is arithmetic, but $((a) ) and $((a); (b)) are commands. Returns true for arithmetic. */
static bool read_double_parentheses(struct parser *p, size_t opened_at, bool may_be_arithmetic)
{
	const size_t inner = p->at.pos + 1;

	p->at.pos = opened_at + 1;
	pair_skim(p, PAIR_ARITHMETIC, -1);

	const size_t end = p->at.pos;

	p->at.pos = inner;

	bool arithmetic = may_be_arithmetic && source_skip_pair(p, PAIR_ARITHMETIC, inner - 1) &&
	                  parser_peek(p) == ')';

	p->at.pos = end;
	defer_inside(p, opened_at + 1, arithmetic ? expansion_find_in_text : parse_script);
	return arithmetic;
}

/* After $(, <( or >(. Returns true for arithmetic. */
static bool read_parentheses(struct parser *p, bool may_be_arithmetic)
{
	const size_t opened_at = p->at.pos - 1;
	bool arithmetic = false;

	parser_enter(p);
	if (parser_peek(p) == '(')
		arithmetic = read_double_parentheses(p, opened_at, may_be_arithmetic);
	else
		read_commands(p, opened_at);
	parser_leave(p);
	return arithmetic;
}

void expansion_read_process(struct parser *p, struct word *word, size_t begin)
{
	read_parentheses(p, false);
	finish(p, word, "a process substitution", begin, false);
}

/* Reads what a byte opens within ${ } or a subscript. In quotes, <( ) is parsed but never run. */
static void read_enclosed(struct parser *p, struct word *inner, int byte, enum quoting quoting)
{
	if (byte == '<' || byte == '>') {
		const bool was_skimming = p->at.skimming;

		if (parser_accept(p, '<') || parser_accept(p, '>') || !parser_accept(p, '('))
			return;
		p->at.skimming |= quoting != QUOTING_NONE;
		read_parentheses(p, false);
		p->at.skimming = was_skimming;
	} else if (byte == '$' && parser_peek(p) != '\'') {
		expansion_read_dollar(p, inner, quoting);
	} else {
		quote_read_any(p, inner, byte);
	}
}

void expansion_read_subscript(struct parser *p)
{
	const size_t opened_at = p->at.pos - 1;
	struct word ignored = { 0 };

	for (size_t open = 1; open > 0;) {
		int byte = parser_take(p);

		if (byte == END_OF_TEXT)
			parser_unclosed(p, opened_at, ']');
		open += byte == '[';
		open -= byte == ']';
		read_enclosed(p, &ignored, byte, QUOTING_NONE);
	}
}

/* After ${. Returns whether it can make several words even in double quotes. */
static bool read_inside_braces(struct parser *p, size_t opened_at, enum quoting quoting)
{
	const bool is_length = parser_accept(p, '#');
	struct word inner = { .splits = parser_peek(p) == '!' };
	size_t first_quote = NOWHERE;
	bool in_name = true;

	for (int byte; (byte = parser_take(p)) != '}';) {
		if (byte == END_OF_TEXT)
			parser_unclosed(p, opened_at, '}');
		inner.splits |= in_name && byte == '@';
		/* A pattern is read as if the quotes around the expansion were not there. */
		if (in_name && strchr("#%/^,", byte))
			quoting = QUOTING_NONE;
		in_name = in_name && !strchr("#%/^,:-=?+", byte);
		/* In "${a:-'$(b)'}" the single quotes would hide a brace, yet b runs. */
		if (byte == '\'' && quoting != QUOTING_NONE && !p->at.skimming) {
			first_quote = p->at.pos;
			p->at.skimming = true;
		}
		read_enclosed(p, &inner, byte, quoting);
	}
	if (first_quote != NOWHERE) {
		p->at.skimming = false;
		inner.splits = true; /* As "${a:-'$@'}" does. */
		defer_inside(p, first_quote, expansion_find_in_text);
	}
	return inner.splits && !is_length;
}

static bool read_braces(struct parser *p, enum quoting quoting)
{
	const size_t opened_at = p->at.pos - 1;

	if (p->at.skimming && source_skip_pair(p, PAIR_GRAMMAR, opened_at))
		return true;
	parser_enter(p);

	bool splits = read_inside_braces(p, opened_at, quoting);

	parser_leave(p);
	if (p->at.skimming)
		source_end_pair(p, PAIR_GRAMMAR, opened_at);
	return splits;
}

static void read_old_arithmetic(struct parser *p)
{
	const size_t begin = p->at.pos;

	parser_enter(p);
	pair_skim(p, PAIR_ARITHMETIC, 1);
	defer_inside(p, begin, expansion_find_in_text);
	parser_leave(p);
}

static bool read_parameter_name(struct parser *p)
{
	int byte = parser_peek(p);

	if (byte != END_OF_TEXT && strchr("0123456789@*#?-$!", byte)) {
		p->at.pos++;
		return true;
	}
	while (is_name_byte(parser_peek(p)))
		p->at.pos++;
	return is_name_byte(byte);
}

void expansion_read_dollar(struct parser *p, struct word *word, enum quoting quoting)
{
	const size_t begin = p->at.pos - 1;
	const bool unquoted = quoting == QUOTING_NONE;
	const bool is_all_arguments = parser_peek(p) == '@';

	if (unquoted && parser_accept(p, '\'')) {
		quote_read_ansi(p, word);
	} else if (unquoted && parser_accept(p, '"')) {
		quote_read_double(p, word);
	} else if (parser_accept(p, '(')) {
		bool arithmetic = read_parentheses(p, true);

		finish(p, word, arithmetic ? ARITHMETIC_EXPANSION : COMMAND_SUBSTITUTION, begin,
		       unquoted);
	} else if (parser_accept(p, '[')) {
		read_old_arithmetic(p);
		finish(p, word, ARITHMETIC_EXPANSION, begin, unquoted);
	} else if (parser_accept(p, '{')) {
		bool splits = read_braces(p, quoting);

		finish(p, word, "a parameter expansion", begin, splits || unquoted);
	} else if (read_parameter_name(p)) {
		finish(p, word, "a parameter expansion", begin, is_all_arguments || unquoted);
	} else {
		word_add(p, word, '$');
	}
}

/* A source_filter whose state is the bytes that a backslash escapes. */
static size_t omit_backquote_escapes(const char *text, size_t pos, size_t end, void *state)
{
	const char *const *escaped = state;
	size_t next = skip_continuations(text, pos, end);

	if (next + 1 < end && text[next] == '\\' && strchr(*escaped, text[next + 1]))
		next++;
	return next - pos;
}

void expansion_read_backquotes(struct parser *p, struct word *word, enum quoting quoting)
{
	const char *escaped = quoting == QUOTING_DOUBLE ? "$`\\\"" : "$`\\";
	struct syntax_range inside = { .begin = p->at.pos };

	for (int byte; (byte = parser_take_raw(p)) != '`';) {
		if (byte == END_OF_TEXT)
			parser_unclosed(p, inside.begin - 1, '`');
		if (byte == '\\')
			parser_take_raw(p);
	}
	inside.end = p->at.pos - 1;
	parser_enter(p);
	if (!p->at.skimming) {
		struct source *script = source_copy(p, inside, omit_backquote_escapes, &escaped);

		parser_defer(p, script, (struct syntax_range){ 0, script->len }, parse_script);
	}
	parser_leave(p);
	finish(p, word, COMMAND_SUBSTITUTION, inside.begin - 1, quoting == QUOTING_NONE);
}
