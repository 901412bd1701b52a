/*
 * Rules out much of a text as the start of some long strings, by finding bytes of a kind that none
 * of them has. The strings may have line wraps anywhere. Only their length and the kinds of their
 * bytes count, so that the time it takes tells nothing else of them. A zeroed one has no strings.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct sampling {
	size_t shortest;
	bool possible[256]; /* Whether a string or a wrap could hold the byte. */
};

void sampling_add(struct sampling *sampling, const char *string, size_t len);

/*
 * Returns the first offset from at (< len) where a string may start, even a string that the end of
 * the text cuts short. Every offset from there to *ret_end is a candidate too.
 */
size_t sampling_skip(const struct sampling *sampling, const char *text, size_t len, size_t at,
                     size_t *ret_end);
