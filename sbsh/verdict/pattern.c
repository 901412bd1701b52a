#include "verdict/pattern.h"

#include <string.h>

struct span {
	const char *bytes;
	size_t len;
};

static struct span span_after(struct span span, size_t count)
{
	return (struct span){ span.bytes + count, span.len - count };
}

/* The length of the part before the first wildcard. */
static size_t literal_len(struct span pattern)
{
	const char *wildcard = memchr(pattern.bytes, WILDCARD, pattern.len);

	return wildcard ? (size_t)(wildcard - pattern.bytes) : pattern.len;
}

/*
 * The pattern starts with a wildcard. Matching each piece at its leftmost offset is always right.
 */
static bool match_floating(struct span pattern, struct span text)
{
	for (;;) {
		pattern = span_after(pattern, 1);

		size_t len = literal_len(pattern);

		if (len > text.len)
			return false;
		if (len == pattern.len)
			return memcmp(text.bytes + text.len - len, pattern.bytes, len) == 0;

		const char *found = memmem(text.bytes, text.len, pattern.bytes, len);

		if (!found)
			return false;
		text = span_after(text, (size_t)(found - text.bytes) + len);
		pattern = span_after(pattern, len);
	}
}

static bool matches(struct span pattern, struct span text, const struct subject *subject)
{
	size_t len = literal_len(pattern);

	for (size_t i = 0; i < subject->start_count; i++) {
		struct span rest = span_after(text, subject->starts[i]);

		if (len == pattern.len ? rest.len != len : rest.len < len)
			continue;
		/* If the rest fails here, it fails on the shorter text of each later start too. */
		if (memcmp(rest.bytes, pattern.bytes, len) == 0)
			return len == pattern.len ||
			       match_floating(span_after(pattern, len), span_after(rest, len));
	}
	return false;
}

/* Whether some continuation of the text matches. */
static bool could_match(struct span pattern, struct span text, const struct subject *subject)
{
	size_t len = literal_len(pattern);

	for (size_t i = 0; i < subject->start_count; i++) {
		struct span rest = span_after(text, subject->starts[i]);

		if ((len < pattern.len || rest.len <= len) &&
		    memcmp(rest.bytes, pattern.bytes, rest.len < len ? rest.len : len) == 0)
			return true;
	}
	return false;
}

/* Whether every continuation of the text matches. */
static bool must_match(struct span pattern, struct span text, const struct subject *subject)
{
	return pattern.len > 0 && pattern.bytes[pattern.len - 1] == WILDCARD &&
	       matches(pattern, text, subject);
}

enum match pattern_match(const struct pattern *pattern, const struct subject *subject)
{
	struct span whole = { pattern->bytes, pattern->len };
	struct span head = { pattern->bytes, pattern->len - (pattern->optional_tail ? 2 : 0) };
	struct span text = { buf_str(&subject->text), subject->text.len };
	bool as_is = matches(whole, text, subject) ||
	             (pattern->optional_tail && matches(head, text, subject));

	if (subject->extent == EXTENT_WHOLE)
		return as_is ? MATCH_YES : MATCH_NO;
	if (subject->extent == EXTENT_MORE_WORDS)
		text.len++;
	if (as_is && (must_match(whole, text, subject) || must_match(head, text, subject)))
		return MATCH_YES;
	return as_is || could_match(whole, text, subject) ? MATCH_MAYBE : MATCH_NO;
}

bool pattern_match_text(const struct pattern *pattern, const char *text)
{
	static const size_t start = 0;
	static const struct subject from_start = { .starts = &start, .start_count = 1 };

	return matches((struct span){ pattern->bytes, pattern->len },
	               (struct span){ text, strlen(text) }, &from_start);
}
