/* The well-known shapes of token, and the markers that begin a private key. */
#pragma once

#include "audit/token_text.h"

/* A shape is found by this many bytes at its start, which are never masked. */
#define SHAPE_HEAD_BYTES 3
/* How much text before a shape has a bearing on it. */
#define SHAPE_CONTEXT_BYTES 8

/* The first place from at on where a shape may start, or where less than a head is left. */
size_t token_shape_next(const char *data, size_t len, size_t at);

/*
 * Looks for a shape at text->at. If there is one, moves to where its secret part starts and returns
 * that part's alphabet, which is ALPHABET_BASE64 only after a private key's marker. With is_cut, a
 * token that runs to the end of the text counts however short it is.
 */
enum token_alphabet token_shape_match(struct token_text *text, bool is_cut);
