/* Bash text to the simple commands in it. Nothing is expanded or run. */
#pragma once

#include <stdbool.h>

#include "base/arena.h"

/* Byte offsets into the parsed text. */
struct syntax_range {
	size_t begin;
	size_t end;
};

struct syntax_word {
	/*
	 * After quote removal. For a computed word: the start that every result must have. Where
	 * the value of an unquoted expansion is split, only the first of its arguments has it.
	 */
	const char *text;
	/* Holds a parameter, command, process, arithmetic, tilde, glob or brace expansion. */
	bool computed;
	/* Computed, and may become any number of arguments, none included. */
	bool splits;
	struct syntax_range range;
};

struct syntax_command {
	struct syntax_command *next;
	const struct syntax_word *assignments; /* The NAME=value words before the first word. */
	size_t assignment_count;
	const struct syntax_word *words; /* Without redirections. */
	size_t word_count;               /* May be 0. */
	struct syntax_range range;
};

struct syntax_function {
	struct syntax_function *next;
	const char *name;
};

struct syntax_line {
	struct syntax_command *commands; /* At any depth. */
	struct syntax_function *functions;
	/*
	 * The first construct other than literal commands joined by pipes and lists, in words
	 * such as "a redirection"; NULL if there is none.
	 */
	const char *not_plain;
	struct syntax_range not_plain_range;
	/*
	 * The text ends inside a here-document or in a line continuation, whose newline may be
	 * missing. Bash runs such a text as it stands, but its prompt would read another line.
	 */
	bool unfinished;
	size_t end; /* How much of the text was read. */
};

enum syntax_result {
	SYNTAX_OK,
	SYNTAX_INVALID,
	SYNTAX_INCOMPLETE, /* Invalid as it stands, but more lines could complete it. */
	SYNTAX_TOO_DEEP,   /* Nested past NESTING_MAX. */
};

struct syntax_error {
	char text[256]; /* Such as "syntax error near unexpected token `)'". May hold any byte. */
	unsigned line;
};

enum syntax_flags {
	SYNTAX_EXTGLOB = 1 << 0,       /* As after `shopt -s extglob`. */
	SYNTAX_FIRST_COMMAND = 1 << 1, /* Stop where bash would stop reading and begin to run. */
};

/* Fills ret_line, whose parts live in arena, or else ret_error. Takes time linear in len. */
enum syntax_result syntax_parse(struct arena *arena, const char *text, size_t len, unsigned flags,
                                struct syntax_line *ret_line, struct syntax_error *ret_error);
