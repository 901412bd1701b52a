/*
 * Takes secrets out of bytes, as they are and in base64, percent and JSON encoding, however those
 * are wrapped into lines. Each gives way to its placeholder, so lengths and offsets stay as they
 * were. A zeroed struct mask has none.
 *
 * The search is not constant-time: text that begins like a secret takes slightly longer. Where a
 * piece of a stream ends at a wrap, the digits before it pass if they read as words.
 */
#pragma once

#include "base/pack.h"
#include "base/secret/sampling.h"

struct mask {
	struct mask_form *forms; /* Shortest first. */
	size_t count;
	size_t longest;
	/* A form can start only with two bytes whose entries here have a bit in common. */
	uint16_t first[256];
	uint16_t second[256];
	struct sampling sampling;
	bool beyond_tokens; /* Some form has a byte that is unusual in a key. */
	/*
	 * Set by the owner, for values of one line. What waits in a stream then depends on the kind
	 * of its bytes alone, so that a reader who chose them cannot tell a right start of a
	 * secret.
	 */
	bool discreet;
};

/* The placeholder is as long as the value. A negative errno if memory cannot be locked. */
int mask_add(struct mask *mask, const char *value, const char *placeholder);
void mask_free(struct mask *mask);

void mask_apply(const struct mask *mask, char *data, size_t len);

/* Bytes that come in pieces. A zeroed struct is ready for use. */
struct mask_stream {
	struct buf real;
	struct buf shown; /* The masked copy. Empty until a secret is found. */
	size_t given;     /* How much of both has been handed out, */
	size_t done;      /* and how much of that is no start of a secret. */
};

/*
 * Gives the masked bytes that can be passed on, valid until the next call or a change to data. An
 * end that could be the start of a secret waits for the next piece, unless flush is set.
 */
struct bytes mask_stream_feed(struct mask_stream *stream, const struct mask *mask, const char *data,
                              size_t len, bool flush);
/* Gives back the memory of what has been handed out. */
void mask_stream_trim(struct mask_stream *stream);
void mask_stream_free(struct mask_stream *stream);
