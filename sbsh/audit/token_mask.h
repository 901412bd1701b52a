/*
 * Replaces tokens and private keys of well-known shapes with stars, byte for byte. A token keeps
 * its prefix or its name. Of a key, only the lines of base64 go, and whatever else stands between
 * its markers stays. Masking stops at a blank or a shell operator, and in commands and URLs spares
 * the names that follow a token, so that an agent cannot hide its acts behind one.
 */
#pragma once

#include "audit/token_text.h"
#include "base/pack.h"

enum text_end {
	TEXT_GOES_ON,
	TEXT_ENDS,
	TEXT_IS_CUT, /* The rest was left out, so a token may lack its end. */
};

void token_mask(char *data, size_t len, enum text_end end);

struct token_scan {
	size_t at;
	enum token_alphabet within; /* Of the token or the line that at lies in. */
	size_t key_bytes_left;      /* How much other text may come before a key's next line. */
	bool within_word;
	bool follows_key_line;
	bool has_words_since; /* That line. */
};

/* Bytes that come in pieces, and come out as the whole would. A zeroed one is ready for use. */
struct token_stream {
	struct token_scan scan;
	struct buf text;
	size_t given;
};

/* Gives the bytes that can be passed on, valid until the next call. */
struct bytes token_stream_feed(struct token_stream *stream, struct bytes piece, enum text_end end);
void token_stream_free(struct token_stream *stream);
