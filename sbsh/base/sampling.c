#include "base/sampling.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>

#include "base/locked.h"
#include "base/wrapping.h"

#define SAMPLE_BYTES 8
#define HASH_BITS 16
#define HASH_FACTOR 0x9e3779b1U
/* With a shorter string, samples would cost more than they save. */
#define SHORTEST_MIN (2UL * SAMPLE_BYTES)

/* A sample is the last four bytes that are not left out, or as many as there are. */
static uint32_t extend(const struct sampling *sampling, uint32_t sample, char byte)
{
	return sample << sampling->shift[(uint8_t)byte] | sampling->value[(uint8_t)byte];
}

static uint32_t hash_of(uint32_t sample)
{
	return sample * HASH_FACTOR >> (32 - HASH_BITS);
}

static void learn(struct sampling *sampling, uint32_t sample)
{
	uint32_t hash = hash_of(sample);

	sampling->known[hash / 8] |= (uint8_t)(1 << hash % 8);
}

static int prepare(struct sampling *sampling)
{
	sampling->known = locked_alloc((1 << HASH_BITS) / 8);
	if (!sampling->known)
		return -errno;
	sampling->shortest = SIZE_MAX;
	sampling->foreign = 0x8080808080808080;
	for (int byte = 0; byte <= UINT8_MAX; byte++) {
		bool is_left_out = byte && strchr(WRAP_BYTES, byte);

		sampling->shift[byte] = is_left_out ? 0 : 8;
		/* NUL is in no string, and must not pass for a byte that is missing. */
		sampling->value[byte] = is_left_out ? 0 : (uint8_t)(byte ?: 1);
	}
	learn(sampling, 0);
	return 0;
}

int sampling_add(struct sampling *sampling, const char *string, size_t len)
{
	int result = sampling->known ? 0 : prepare(sampling);

	if (result < 0)
		return result;
	sampling->shortest = MIN(sampling->shortest, len);
	/* Wraps can leave any number of the string's own bytes in a sample. */
	for (size_t start = 0; start < len; start++) {
		uint32_t sample = 0;

		if (string[start] & 0x80)
			sampling->foreign = 0;
		for (size_t at = start; at < MIN(len, start + SAMPLE_BYTES); at++)
			learn(sampling, sample = extend(sampling, sample, string[at]));
	}
	return 0;
}

void sampling_free(struct sampling *sampling)
{
	locked_free(sampling->known);
	*sampling = (struct sampling){ 0 };
}

static bool is_known(const struct sampling *sampling, const char *bytes)
{
	uint32_t sample = 0;
	uint64_t word;

	/* This settles nearly all of a compressed file, which most large downloads are. */
	memcpy(&word, bytes, SAMPLE_BYTES);
	if (word & sampling->foreign)
		return false;
#pragma GCC unroll 8
	for (size_t i = 0; i < SAMPLE_BYTES; i++)
		sample = extend(sampling, sample, bytes[i]);

	uint32_t hash = hash_of(sample);

	return sampling->known[hash / 8] >> hash % 8 & 1;
}

size_t sampling_skip(const struct sampling *sampling, const char *text, size_t len, size_t at,
                     size_t *ret_end)
{
	size_t shortest = sampling->shortest;
	size_t stride = shortest - SAMPLE_BYTES + 1;

	*ret_end = len;
	if (shortest < SHORTEST_MIN)
		return at;
	/* A string that starts within the next stride bytes would cover the whole sample. */
	for (; len - at >= shortest; at += stride) {
		if (is_known(sampling, text + at + stride - 1)) {
			*ret_end = at + stride;
			break;
		}
	}
	return at;
}
