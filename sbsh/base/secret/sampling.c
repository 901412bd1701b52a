#include "base/secret/sampling.h"

#include <ctype.h>
#include <string.h>
#include <sys/param.h>

#include "base/secret/wrapping.h"

#define HIGH_BITS 0x8080808080808080
/* With a shorter string, samples would cost more than they save. */
#define SHORTEST_MIN 16

/* Each kind takes in those before it. */
enum kind {
	KIND_TOKEN,
	KIND_ASCII,
	KIND_ANY,
};

static enum kind kind_of(unsigned char byte)
{
	if (byte >= 0x80)
		return KIND_ANY;
	return isalnum(byte) || strchr("-._~+/=:" WRAP_BYTES, byte) ? KIND_TOKEN : KIND_ASCII;
}

void sampling_add(struct sampling *sampling, const char *string, size_t len)
{
	enum kind widest = KIND_TOKEN;

	for (size_t at = 0; at < len; at++)
		widest = MAX(widest, kind_of((unsigned char)string[at]));
	for (unsigned byte = 1; byte <= UINT8_MAX; byte++)
		sampling->possible[byte] |= kind_of((unsigned char)byte) <= widest;
	sampling->shortest = MIN(sampling->shortest ?: len, len);
}

size_t sampling_skip(const struct sampling *sampling, const char *text, size_t len, size_t at,
                     size_t *ret_end)
{
	uint64_t foreign = sampling->possible[0x80] ? 0 : HIGH_BITS;
	size_t shortest = sampling->shortest;

	*ret_end = len;
	while (shortest >= SHORTEST_MIN && len - at >= shortest) {
		size_t end = at + shortest;
		uint64_t word;

		/* This settles nearly all of a compressed file, which most large downloads are. */
		memcpy(&word, text + end - sizeof(word), sizeof(word));
		if (word & foreign) {
			at = end - sizeof(word) + 1;
			continue;
		}
		while (end > at && sampling->possible[(unsigned char)text[end - 1]])
			end--;
		if (end == at) {
			*ret_end = MIN(len, at + 4 * shortest);
			break;
		}
		at = end;
	}
	return at;
}
