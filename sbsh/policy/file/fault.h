/* Telling the author of a policy what is wrong, where, and what was probably meant. */
#pragma once

#include "base/buf.h"
#include "base/error.h"

/* A file and a line, or a flag and 0. */
struct position {
	const char *file;
	unsigned line;
};

/* The text after "FILE:LINE: ". The caller frees it. */
NEVER_NULL PRINTF(2, 3) char *position_printf(struct position position, const char *format, ...);

/* Appends len bytes of a URL, or of any other word, with *** in place of its password. */
void password_hide(struct buf *out, const char *url, size_t len);

/* Also hides the passwords of the URLs that the error quotes. */
void fault_locate(struct error *err, struct position position);

/* Like error_msg(), with the place in front. */
#define fault_at(err, position, ...) \
	(error_format(err, 0, __VA_ARGS__), fault_locate(err, position), -EINVAL)

/* Like TRY(), and puts the place in front of the error. */
#define TRY_AT(err, position, call) \
	do { \
		int try_result = (call); \
		if (try_result < 0) { \
			fault_locate(err, position); \
			return try_result; \
		} \
	} while (0)

/* The search for the name that a misspelt word stands for. Set word, then offer each name. */
struct guess {
	const char *word;
	const char *best; /* NULL while none is close. */
	size_t distance;
};

void guess_offer(struct guess *guess, const char *name);
/* Adds "did you mean" to the error, or else the fallback advice. Returns -EINVAL. */
int guess_advise(const struct guess *guess, const char *fallback, struct error *err);
