/*
 * What the files of the parser share.
 *
 * The grammar is read by recursive descent with one token of lookahead, and tells the lexer what
 * kind of place the next token stands in. A fault unwinds with longjmp(), which leaks nothing,
 * since all memory belongs to the arena or to struct parser.
 *
 * Bash reads some constructs in two steps: its parser only finds their end, and their content is
 * parsed when it is expanded. We follow it. The first step is a skim, which collects nothing and
 * remembers where brackets close, so that nested constructs are not skimmed again. The second is
 * parser_defer(), in which a fault leaves the line valid.
 */
#pragma once

#include <setjmp.h>
#include <stdint.h>

#include "base/buf.h"
#include "syntax/syntax.h"

#define END_OF_TEXT (-1)
#define NOWHERE SIZE_MAX
/* Bash's own limit on the here-documents that wait for one newline. */
#define HEREDOCS_MAX 16

enum token_kind {
	TOKEN_END,
	TOKEN_NEWLINE,
	TOKEN_WORD,
	TOKEN_DESCRIPTOR, /* The 2 of 2>x or the {fd} of {fd}>x. */
	TOKEN_REDIRECT,   /* This and the next four are the operators of redirections. */
	TOKEN_COMPARE,    /* < and >, which [[ ]] takes as comparisons. */
	TOKEN_DUPLICATE,  /* <& and >& */
	TOKEN_HEREDOC,
	TOKEN_HEREDOC_TABS,
	TOKEN_AND_OR,
	TOKEN_BAR,
	TOKEN_BAR_AMPERSAND,
	TOKEN_AMPERSAND,
	TOKEN_SEMICOLON,
	TOKEN_CASE_BREAK, /* ;; ;& and ;;& */
	TOKEN_OPEN,
	TOKEN_CLOSE,
};

enum keyword {
	KEYWORD_NONE,
	KEYWORD_BANG,
	KEYWORD_TIME,
	KEYWORD_COPROC,
	KEYWORD_FUNCTION,
	KEYWORD_IF,
	KEYWORD_WHILE,
	KEYWORD_UNTIL,
	KEYWORD_FOR,
	KEYWORD_SELECT,
	KEYWORD_CASE,
	KEYWORD_GROUP,
	KEYWORD_TEST,
	/* From here on, none can start a command. */
	KEYWORD_THEN,
	KEYWORD_ELIF,
	KEYWORD_ELSE,
	KEYWORD_FI,
	KEYWORD_IN,
	KEYWORD_DO,
	KEYWORD_DONE,
	KEYWORD_ESAC,
	KEYWORD_GROUP_END,
	KEYWORD_TEST_END,
};

struct token {
	enum token_kind kind;
	enum keyword keyword;    /* What the word means in a place that takes reserved words. */
	bool quoted;             /* Some part of the word is. */
	bool assignment;         /* Only under LEX_PREFIX. */
	struct syntax_word word; /* Every token has a range, as offsets into the current source. */
};

/* The place that a token stands in. */
enum lex_mode {
	LEX_ARGUMENT = 0,
	LEX_PREFIX = 1 << 0,     /* NAME=value is an assignment. */
	LEX_SUBSCRIPT = 1 << 1,  /* NAME[ runs to its ], blanks included. */
	LEX_ARRAY = 1 << 2,      /* NAME=( opens an array. */
	LEX_ELEMENT = 1 << 3,    /* A leading [ runs to its ]. */
	LEX_PATTERN = 1 << 4,    /* Extended globs are on. */
	LEX_REGEX = 1 << 5,      /* ( and | belong to the word. */
	LEX_DESCRIPTOR = 1 << 6, /* After <& or >&. */
	LEX_VERBATIM = 1 << 7,   /* Expansions stay as they are written. */
	LEX_COMMAND = LEX_PREFIX | LEX_SUBSCRIPT | LEX_ARRAY,
};

/* The ways in which bash looks for a closing bracket. */
enum pair {
	PAIR_GRAMMAR,    /* By parsing what they hold. */
	PAIR_ARITHMETIC, /* By counting, outside quotes and $( ). */
	PAIR_PATTERN,    /* By counting, outside quotes. */
	PAIR_KINDS,
};

/* The caller's text, or a part of it with some bytes taken out. */
struct source {
	const char *text;
	size_t len;
	const size_t *origin;     /* Maps each offset up to len to the caller's text; or NULL. */
	size_t *ends[PAIR_KINDS]; /* For the offset of a bracket, where its pair ends; or 0. */
};

struct heredocs {
	const struct heredoc *items[HEREDOCS_MAX];
	unsigned count;
	unsigned inherited; /* The first so many were left over by substitutions. */
};

struct cursor {
	struct source *source;
	size_t pos;
	size_t end;
	struct heredocs waiting;
	bool skimming;
	bool in_substitution;
	bool gave_last_newline;
	bool ends_in_backslash;
	bool ends_in_heredoc;
};

/* The ends of the lists in struct syntax_line. */
struct tails {
	struct syntax_command **command;
	struct syntax_function **function;
};

struct parser {
	struct arena *arena;
	bool extglob;
	bool first_command_only;
	struct cursor at;
	struct token token;
	struct buf stack; /* Words, commands and brackets that are still open, innermost last. */
	unsigned depth;
	size_t steps;
	size_t steps_max;

	struct syntax_line line;
	struct tails tails;
	struct tails kept; /* What a fault in deferred text falls back to. */

	jmp_buf *on_fault;
	enum syntax_result result;
	struct syntax_error error;
	size_t error_offset;
};

/* What quotes and expansions add to. The text lies on the parser's stack, from base on. */
struct word {
	size_t base;
	size_t computed_at; /* How much of the text comes before any expansion, or NOWHERE. */
	bool splits;
	bool quoted;
	bool verbatim;
	bool keeps_text;
};

/* The byte at pos must not be escaped. */
static inline size_t skip_continuations(const char *text, size_t pos, size_t end)
{
	while (pos + 1 < end && text[pos] == '\\' && text[pos + 1] == '\n')
		pos += 2;
	return pos;
}

/* The next byte after any line continuations, which are passed over. */
static inline int parser_peek(struct parser *p)
{
	struct cursor *at = &p->at;
	const char *text = at->source->text;
	const size_t pos = skip_continuations(text, at->pos, at->end);

	at->ends_in_backslash |= pos > at->pos && pos == at->end;
	p->steps += 1 + pos - at->pos;
	at->pos = pos;
	return at->pos < at->end ? (unsigned char)text[at->pos] : END_OF_TEXT;
}

static inline int parser_take(struct parser *p)
{
	int byte = parser_peek(p);

	p->at.pos += byte != END_OF_TEXT;
	return byte;
}

/* For places where a backslash and a newline are just that. */
static inline int parser_take_raw(struct parser *p)
{
	p->steps++;
	return p->at.pos < p->at.end ? (unsigned char)p->at.source->text[p->at.pos++] : END_OF_TEXT;
}

static inline bool parser_accept(struct parser *p, int byte)
{
	if (parser_peek(p) != byte)
		return false;
	p->at.pos++;
	return true;
}

static inline bool is_digit(int byte)
{
	return byte >= '0' && byte <= '9';
}

static inline bool is_letter(int byte)
{
	return (byte >= 'a' && byte <= 'z') || (byte >= 'A' && byte <= 'Z');
}

static inline bool is_name_byte(int byte)
{
	return is_letter(byte) || is_digit(byte) || byte == '_';
}

/* fault.c */
_Noreturn PRINTF(4, 5) void parser_fail(struct parser *p, enum syntax_result result, size_t offset,
                                        const char *format, ...);
/* Blames the current token, whose spelling goes between before and after. */
_Noreturn void parser_fail_token(struct parser *p, const char *before, const char *after);
_Noreturn void parser_unexpected(struct parser *p);
_Noreturn void parser_unclosed(struct parser *p, size_t opened_at, int closer);
_Noreturn void parser_too_deep(struct parser *p);
/* To be called wherever text may be read once more. */
void parser_check_steps(struct parser *p);
void parser_enter(struct parser *p);
void parser_leave(struct parser *p);

/* syntax.c */
typedef void parser_rule(struct parser *p);
/*
 * Applies a rule to text that bash parses only on expansion, and leaves the cursor and the token
 * as they were. A fault drops what was found since parser_keep(). Does nothing during a skim.
 */
void parser_defer(struct parser *p, struct source *source, struct syntax_range range,
                  parser_rule *rule);
/* The same, skim or not. Returns whether the rule met no fault. */
bool parser_try(struct parser *p, struct source *source, struct syntax_range range,
                parser_rule *rule);
void parser_keep(struct parser *p);
/* Notes a construct for syntax_line.not_plain. */
void parser_note(struct parser *p, const char *what, size_t begin, size_t end);

/* source.c */
/* From offsets into the current source to offsets into the caller's text. */
struct syntax_range source_locate(const struct parser *p, struct syntax_range range);
/* Says how many bytes to leave out at offset pos of text. They lie before end. */
typedef size_t source_filter(const char *text, size_t pos, size_t end, void *state);
/* A copy of part of the current source. A byte after an omission is always copied. */
struct source *source_copy(struct parser *p, struct syntax_range range, source_filter *filter,
                           void *state);
/* Moves past the pair that opens at an offset, if its end is known. */
bool source_skip_pair(struct parser *p, enum pair pair, size_t opened_at);
/* Remembers that the pair ends at the cursor. */
void source_end_pair(struct parser *p, enum pair pair, size_t opened_at);

/* token.c */
void token_next(struct parser *p, unsigned mode);
void token_skip_newlines(struct parser *p, unsigned mode);
/* Passes over blanks and returns the first byte of the next token. */
int token_peek(struct parser *p);
/* Whether the token is one of these words, unquoted. They are set off by blanks: " a b ". */
bool token_is_among(const struct parser *p, const char *words);

/* word.c */
void word_read(struct parser *p, unsigned mode);
void word_add(struct parser *p, const struct word *word, int byte);
/* Marks that what is added from now on is only known at run time. */
void word_compute(const struct parser *p, struct word *word, bool splits);

/* quote.c. Here and in expansion.c, the opening bytes have been taken. */
/* If the byte opens a quotation or an expansion, reads that as outside double quotes. */
bool quote_read_any(struct parser *p, struct word *word, int byte);
void quote_read_double(struct parser *p, struct word *word);
void quote_read_ansi(struct parser *p, struct word *word);

/* expansion.c */
enum quoting {
	QUOTING_NONE,
	QUOTING_DOUBLE,
	QUOTING_TEXT, /* A here-document or arithmetic. */
};

void expansion_read_dollar(struct parser *p, struct word *word, enum quoting quoting);
void expansion_read_backquotes(struct parser *p, struct word *word, enum quoting quoting);
void expansion_read_process(struct parser *p, struct word *word, size_t begin);
void expansion_read_subscript(struct parser *p);
void expansion_read_pattern(struct parser *p);
/* A rule for text in which quotes hide no expansion. */
void expansion_find_in_text(struct parser *p);

/* pair.c */
/* Skims to just past the bracket that closes the one just taken, which is nested level deep. */
void pair_skim(struct parser *p, enum pair pair, int level);
/* After "((": reads up to "))" and gives what lies between. If that fails, the cursor is lost. */
bool pair_read_arithmetic(struct parser *p, struct syntax_range *ret_inside);

/* heredoc.c */
/* The current token is the delimiter. */
void heredoc_announce(struct parser *p, bool strips_tabs);
/* Goes back to the here-documents of the text around a substitution. */
void heredoc_resume(struct parser *p, const struct heredocs *outer);
void heredoc_read_bodies(struct parser *p);

/* The grammar. A rule starts at its first token and ends at the token after its last. */
/* list.c */
/* These two read their own first token, and the second ends at the closing parenthesis. */
void parse_script(struct parser *p);
void parse_substitution(struct parser *p);
/* Returns false if there is no command. */
bool parse_list(struct parser *p);

/* command.c */
void parse_command(struct parser *p);
bool parse_at_command(const struct parser *p);
/* Returns where the redirection ends, or 0 if there is none. The next token is read in mode. */
size_t parse_redirection(struct parser *p, unsigned mode);

/* compound.c */
/* With its redirections. Returns where it ends, or 0 if no compound command starts here. */
size_t parse_compound(struct parser *p);

/* condition.c. Ends at "]]". */
void parse_condition(struct parser *p);
