/* Wildcard patterns over arguments. Matching takes time linear in the arguments' length. */
#pragma once

#include <stdbool.h>

#include "base/buf.h"

/* Stands for any text in a pattern. No rule may hold this byte. */
#define WILDCARD '\x01'

/* Patterns and subjects put a NUL before each argument, so "a b" never passes for "a" and "b". */
struct pattern {
	const char *bytes;
	size_t len;
	bool optional_tail; /* Ends in NUL and WILDCARD, which may also match nothing at all. */
};

/* How much of a command's arguments is known before bash expands them. */
enum extent {
	EXTENT_WHOLE,
	EXTENT_MORE_WORDS, /* Any number of arguments may follow. */
	EXTENT_MORE_TEXT,  /* The last argument may also be longer than its known text. */
};

enum match {
	MATCH_NO,
	MATCH_MAYBE, /* Depends on what is not yet known. */
	MATCH_YES,
};

struct subject {
	struct buf text; /* The NUL after it counts as the start of any further argument. */
	enum extent extent;
	const size_t *starts; /* Ascending offsets at which a match may begin. */
	size_t start_count;
};

enum match pattern_match(const struct pattern *pattern, const struct subject *subject);
bool pattern_match_text(const struct pattern *pattern, const char *text);
