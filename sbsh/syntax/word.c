/* One word: where it ends, and whether it is an assignment, a pattern or a reserved word. */
#include <limits.h>
#include <string.h>

#include "base/text.h"
#include "syntax/parser.h"
#include "syntax/pattern.h"

static const char *const keywords[] = {
	[KEYWORD_BANG] = "!",        [KEYWORD_TIME] = "time",
	[KEYWORD_COPROC] = "coproc", [KEYWORD_FUNCTION] = "function",
	[KEYWORD_IF] = "if",         [KEYWORD_WHILE] = "while",
	[KEYWORD_UNTIL] = "until",   [KEYWORD_FOR] = "for",
	[KEYWORD_SELECT] = "select", [KEYWORD_CASE] = "case",
	[KEYWORD_GROUP] = "{",       [KEYWORD_TEST] = "[[",
	[KEYWORD_THEN] = "then",     [KEYWORD_ELIF] = "elif",
	[KEYWORD_ELSE] = "else",     [KEYWORD_FI] = "fi",
	[KEYWORD_IN] = "in",         [KEYWORD_DO] = "do",
	[KEYWORD_DONE] = "done",     [KEYWORD_ESAC] = "esac",
	[KEYWORD_GROUP_END] = "}",   [KEYWORD_TEST_END] = "]]",
};

/* How much of NAME[subscript]+=value has been seen. */
enum form {
	FORM_EMPTY,
	FORM_NAME,
	FORM_SUBSCRIPT,
	FORM_ELEMENT,
	FORM_PLUS,
	FORM_ASSIGNMENT,
	FORM_OTHER,
};

struct reading {
	struct word word;
	struct pattern pattern;
	unsigned mode;
	enum form form;
	size_t open_brackets; /* In FORM_SUBSCRIPT. */
	bool tilde_expands;   /* If it comes next. */
	bool has_tilde;
};

void word_add(struct parser *p, const struct word *word, int byte)
{
	if (word->keeps_text)
		buf_add_char(&p->stack, (char)byte);
}

void word_compute(const struct parser *p, struct word *word, bool splits)
{
	if (word->computed_at == NOWHERE)
		word->computed_at = p->stack.len - word->base;
	word->splits |= splits;
}

static enum form form_after(struct reading *r, int byte)
{
	switch (r->form) {
	case FORM_EMPTY:
		return is_name_byte(byte) && !is_digit(byte) ? FORM_NAME : FORM_OTHER;
	case FORM_SUBSCRIPT:
		r->open_brackets += byte == '[';
		r->open_brackets -= byte == ']';
		return r->open_brackets ? FORM_SUBSCRIPT : FORM_ELEMENT;
	case FORM_NAME:
		if (is_name_byte(byte))
			return FORM_NAME;
		if (byte == '[') {
			r->open_brackets = 1;
			return FORM_SUBSCRIPT;
		}
		__attribute__((fallthrough));
	case FORM_ELEMENT:
		if (byte == '+')
			return FORM_PLUS;
		__attribute__((fallthrough));
	case FORM_PLUS:
		return byte == '=' ? FORM_ASSIGNMENT : FORM_OTHER;
	default:
		return r->form;
	}
}

static void read_array(struct parser *p, struct reading *r)
{
	const size_t opened_at = p->at.pos - 1;

	word_compute(p, &r->word, false);
	parser_enter(p);
	do {
		token_next(p, LEX_ELEMENT);
	} while (p->token.kind == TOKEN_WORD || p->token.kind == TOKEN_NEWLINE);
	if (p->token.kind == TOKEN_END)
		parser_unclosed(p, opened_at, ')');
	if (p->token.kind != TOKEN_CLOSE)
		parser_unexpected(p);
	parser_leave(p);
	parser_note(p, "an array", opened_at, p->at.pos);
}

static bool has_extglob(const struct parser *p, const struct reading *r)
{
	return p->extglob || (r->mode & LEX_PATTERN);
}

/* Reads the parentheses of an extended glob, if the byte just taken starts one. */
static bool read_extglob(struct parser *p, struct reading *r, int byte)
{
	if (!has_extglob(p, r) || !strchr("?*+@!", byte) || !parser_accept(p, '('))
		return false;
	pattern_mark_glob(&r->pattern, p->stack.len - r->word.base);
	expansion_read_pattern(p);
	return true;
}

static bool read_subscript(struct parser *p, struct reading *r)
{
	if (!(r->form == FORM_NAME && (r->mode & LEX_SUBSCRIPT)) &&
	    !(r->form == FORM_EMPTY && (r->mode & LEX_ELEMENT)))
		return false;
	pattern_mark_glob(&r->pattern, p->stack.len - r->word.base);
	word_compute(p, &r->word, false);
	expansion_read_subscript(p);
	r->form = FORM_ELEMENT;
	r->tilde_expands = false;
	return true;
}

/* Reads whatever the byte just taken opens, if it is more than a byte of text. */
static bool read_part(struct parser *p, struct reading *r, int byte)
{
	const size_t begin = p->at.pos - 1;

	if (byte == '<' || byte == '>') {
		parser_take(p);
		expansion_read_process(p, &r->word, begin);
	} else if (byte == '(') {
		word_compute(p, &r->word, false);
		expansion_read_pattern(p);
	} else if (!quote_read_any(p, &r->word, byte)) {
		return read_extglob(p, r, byte);
	} else if (byte == '$') {
		/* Bash finds an extended glob in $@(a) too. */
		read_extglob(p, r, p->at.source->text[p->at.pos - 1]);
	}
	return true;
}

static void read_literal(struct parser *p, struct reading *r, int byte)
{
	const enum form before = r->form;

	if (byte == '~' && r->tilde_expands) {
		word_compute(p, &r->word, false);
		r->has_tilde = true;
	}
	word_add(p, &r->word, byte);
	if (!is_name_byte(byte))
		pattern_add(&r->pattern, p->stack.data + r->word.base, p->stack.len - r->word.base);
	r->form = form_after(r, byte);

	bool starts_value = r->form == FORM_ASSIGNMENT && before != FORM_ASSIGNMENT;

	r->tilde_expands = starts_value || (r->form == FORM_ASSIGNMENT && byte == ':');
	if (starts_value && (r->mode & LEX_ARRAY) && parser_accept(p, '('))
		read_array(p, r);
}

static bool at_process_substitution(struct parser *p)
{
	const size_t pos = p->at.pos++;
	bool found = parser_peek(p) == '(';

	p->at.pos = pos;
	return found;
}

static bool at_word_end(struct parser *p, unsigned mode)
{
	switch (parser_peek(p)) {
	case END_OF_TEXT:
	case ' ':
	case '\t':
	case '\n':
	case ';':
	case '&':
	case ')':
		return true;
	case '(':
	case '|':
		return !(mode & LEX_REGEX);
	case '<':
	case '>':
		return !at_process_substitution(p);
	default:
		return false;
	}
}

static bool is_descriptor_number(const char *text)
{
	long long value = 0;

	for (; is_digit(*text) && value <= INT_MAX; text++)
		value = value * 10 + (*text - '0');
	return !*text && value <= INT_MAX;
}

/* {name} or {name[subscript]} */
static bool is_descriptor_variable(const char *text, size_t len, bool bare)
{
	size_t end = 1;

	if (text[0] != '{' || text[len - 1] != '}' || is_digit(text[1]))
		return false;
	while (is_name_byte(text[end]))
		end++;
	if (text[end] == '[')
		return end > 1 && text[len - 2] == ']' && (!bare || len > end + 3);
	return end > 1 && end == len - 1 && bare;
}

static bool is_descriptor(struct parser *p, const struct reading *r, bool bare)
{
	const char *text = buf_str(&p->stack) + r->word.base;
	int next = parser_peek(p);

	if ((next != '<' && next != '>') || !*text)
		return false;
	if (bare && !(r->mode & LEX_DESCRIPTOR) && is_descriptor_number(text))
		return true;
	return is_descriptor_variable(text, p->stack.len - r->word.base, bare);
}

static enum keyword find_keyword(const char *text)
{
	for (size_t i = KEYWORD_NONE + 1; i < ARRAY_LEN(keywords); i++)
		if (keywords[i][0] == text[0] && streq(keywords[i], text))
			return (enum keyword)i;
	return KEYWORD_NONE;
}

static void make_token(struct parser *p, const struct reading *r, struct syntax_range range)
{
	const bool assignment = r->form == FORM_ASSIGNMENT && (r->mode & LEX_PREFIX);
	const bool is_pattern = r->pattern.kind && !assignment;
	const bool computed = is_pattern || r->word.computed_at != NOWHERE;
	const bool bare = !r->word.quoted && r->word.computed_at == NOWHERE;
	size_t len = p->stack.len - r->word.base;

	if (!r->word.verbatim && r->word.computed_at < len)
		len = r->word.computed_at;
	if (!r->word.verbatim && is_pattern && r->pattern.starts_at < len)
		len = r->pattern.starts_at;
	p->token = (struct token){
		.kind = is_descriptor(p, r, bare) ? TOKEN_DESCRIPTOR : TOKEN_WORD,
		.quoted = r->word.quoted,
		.assignment = assignment,
		.word = { .text = arena_copy(p->arena, buf_str(&p->stack) + r->word.base, len),
		          .computed = computed,
		          .splits = is_pattern || (r->word.splits && !assignment),
		          .range = range },
	};
	if (bare && !computed)
		p->token.keyword = find_keyword(p->token.word.text);
	if (is_pattern || r->has_tilde)
		parser_note(p, is_pattern ? r->pattern.kind : "a tilde expansion", range.begin,
		            range.end);
}

void word_read(struct parser *p, unsigned mode)
{
	struct syntax_range range = { p->at.pos, p->at.pos };
	struct reading r = {
		.word = { .base = p->stack.len,
		          .computed_at = NOWHERE,
		          .verbatim = mode & LEX_VERBATIM,
		          .keeps_text = true },
		.mode = mode,
		.tilde_expands = true,
	};

	for (; !at_word_end(p, mode); range.end = p->at.pos) {
		int byte = parser_take_raw(p);

		if (byte == '[' && read_subscript(p, &r))
			continue;
		if (is_name_byte(byte) || !read_part(p, &r, byte)) {
			read_literal(p, &r, byte);
			continue;
		}
		pattern_interrupt(&r.pattern, r.word.splits);
		r.tilde_expands = false;
		if (r.form != FORM_SUBSCRIPT && r.form != FORM_ASSIGNMENT)
			r.form = FORM_OTHER;
	}
	make_token(p, &r, range);
	buf_resize(&p->stack, r.word.base);
}
