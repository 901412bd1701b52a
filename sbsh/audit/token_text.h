/* Reads text that may be incomplete, for those that look for tokens and private keys in it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* How much of a run is read to judge it. This bounds the work, and what waits in a stream. */
#define TOKEN_RUN_MAX 512

/* What a token may consist of. None has a byte that ends a word or a command of the shell. */
enum token_alphabet {
	ALPHABET_NONE,
	ALPHABET_ALPHANUMERIC,
	ALPHABET_CAPITALS,
	ALPHABET_URL_SAFE,
	ALPHABET_DOTTED,
	ALPHABET_BASE64,
	ALPHABET_VALUE,
	ALPHABET_LOGIN,
};

struct token_text {
	const char *data;
	size_t len;
	size_t at;
	bool ran_out; /* A result depended on bytes past the end. */
};

struct token_run {
	size_t len;
	size_t capitals;
	size_t small_letters;
	size_t digits;
	size_t slashes;
};

/* The next byte, or -1 at the end. */
int token_text_peek(struct token_text *text);
/* Each goes past what it is given, if that comes next. */
bool token_text_skip_one_of(struct token_text *text, const char *bytes);
bool token_text_skip(struct token_text *text, const char *literal);
/* Goes past at most max bytes of the alphabet. JSON's \/ counts as a slash. */
struct token_run token_text_skip_run(struct token_text *text, enum token_alphabet alphabet,
                                     size_t max);

/* Whether it reads as words with punctuation between them, as names do and random bytes do not. */
bool token_text_is_words(const char *data, size_t len);
