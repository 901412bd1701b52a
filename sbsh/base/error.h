/* A failure that a person will read. The top caller prints it once, with say(). */
#pragma once

#include <errno.h>

#include "base/alloc.h"

struct error {
	char text[1024];
};

PRINTF(3, 4) void error_format(struct error *err, int errnum, const char *format, ...);

/* Adds "; " and the remedy to the text. */
PRINTF(2, 3) void error_advise(struct error *err, const char *format, ...);

/* Sets the text, followed by the system's words for errnum. Evaluates to a negative errno. */
#define error_set(err, errnum, ...) \
	({ \
		int error_code = (errnum); \
		error_format(err, error_code, __VA_ARGS__); \
		error_code > 0 ? -error_code : -EIO; \
	})

/* Sets a text that says it all. Evaluates to -EINVAL. */
#define error_msg(err, ...) (error_format(err, 0, __VA_ARGS__), -EINVAL)

/* Returns from the calling function if call fails. */
#define TRY(call) \
	do { \
		int try_result = (call); \
		if (try_result < 0) \
			return try_result; \
	} while (0)

/* Prints "sbsh: TEXT" as one line on standard error, with control characters made visible. */
PRINTF(1, 2) void say(const char *format, ...);
/* The line that say() would print. The caller frees it. */
NEVER_NULL char *said(const char *text);
