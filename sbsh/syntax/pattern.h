/* Finds globs and brace expansions in a word as it grows. A zeroed struct pattern is ready. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct pattern {
	const char *kind; /* Such as "a glob"; NULL while the word is none. */
	size_t starts_at; /* The text before this offset is the same in every result. */

	/* These three are one more than an offset, and 0 for none. */
	size_t bracket;
	size_t first_brace;
	size_t last_brace; /* Only while it could open a sequence. */
	size_t brace_level;
	size_t comma_level; /* The deepest open brace that holds a comma. */
};

/* The last byte of the word so far is unquoted. Letters and digits need not be reported. */
void pattern_add(struct pattern *pattern, const char *text, size_t len);
/* A quotation or an expansion came next. An unquoted expansion may close a bracket. */
void pattern_interrupt(struct pattern *pattern, bool may_close);
void pattern_mark_glob(struct pattern *pattern, size_t offset);
