/*
 * Rules out most of a text as the start of some long strings, by looking at a few bytes in each
 * stretch. The strings may have line wraps anywhere. A zeroed struct sampling has no strings.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct sampling {
	uint8_t *known; /* A bit for the hash of each sample that the strings could give. */
	size_t shortest;
	uint64_t foreign;   /* The high bit of each byte, unless a string goes beyond ASCII. */
	uint8_t shift[256]; /* 8, or 0 for a byte that a wrap can hold, which is left out. */
	uint8_t value[256]; /* The byte, or 0 likewise. */
};

/* A negative errno if memory cannot be locked. */
int sampling_add(struct sampling *sampling, const char *string, size_t len);
void sampling_free(struct sampling *sampling);

/*
 * From at, which is before len, the first place where a string may start, even one that the end of
 * the text cuts short. The same goes for the places from there to *ret_end.
 */
size_t sampling_skip(const struct sampling *sampling, const char *text, size_t len, size_t at,
                     size_t *ret_end);
