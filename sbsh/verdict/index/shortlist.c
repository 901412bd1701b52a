#include "verdict/index/shortlist.h"

#include <stdint.h>
#include <string.h>

#define RULES_WORTH_INDEXING 16
#define WORD_BITS 64

/* What a rule's arguments must start with. */
struct lead {
	uint32_t at; /* Of its bytes, from the start of the shortlist. */
	uint32_t len;
	uint32_t rule;
};

struct shortlist {
	uint32_t count;
	uint32_t first_rule;
	uint32_t last_rule;
	struct lead leads[]; /* Sorted by their bytes, which follow. */
};

static const unsigned char *bytes_of(const struct shortlist *list, const struct lead *lead)
{
	return (const unsigned char *)list + lead->at;
}

static size_t lead_len(const struct pattern *pattern)
{
	size_t len = pattern->len - (pattern->optional_tail ? 2 : 0);
	const char *wildcard = memchr(pattern->bytes, WILDCARD, len);

	return wildcard ? (size_t)(wildcard - pattern->bytes) : len;
}

static int compare_leads(const void *left, const void *right, void *list)
{
	const struct lead *a = left;
	const struct lead *b = right;

	return memcmp(bytes_of(list, a), bytes_of(list, b), a->len < b->len ? a->len : b->len)
	               ?: (a->len > b->len) - (a->len < b->len);
}

void shortlist_build(const struct ruleset *rules, uint32_t first, struct buf *out)
{
	struct shortlist head = { .first_rule = first };
	auto_buf struct buf bytes = { 0 };

	FOR_EACH_IN_ENTRY(rule, rules, first) {
		head.count++;
		head.last_rule = rule->number;
	}
	if (head.count < RULES_WORTH_INDEXING)
		return;
	buf_add(out, &head, sizeof(head));
	FOR_EACH_IN_ENTRY(rule, rules, first) {
		size_t at = sizeof(head) + head.count * sizeof(struct lead) + bytes.len;
		struct lead lead = { (uint32_t)at, (uint32_t)lead_len(&rule->arguments),
			             rule->number };

		buf_add(out, &lead, sizeof(lead));
		buf_add(&bytes, rule->arguments.bytes, lead.len);
	}
	buf_add(out, bytes.data, bytes.len);
	qsort_r(out->data + sizeof(head), head.count, sizeof(struct lead), compare_leads,
	        out->data);
}

static void mark(uint64_t *marks, size_t rule)
{
	marks[rule / WORD_BITS] |= UINT64_C(1) << rule % WORD_BITS;
}

/* The first lead with at least this byte at this depth. All agree before it, and reach it. */
static const struct lead *first_from(const struct shortlist *list, const struct lead *low,
                                     const struct lead *high, size_t depth, unsigned byte)
{
	while (low < high) {
		const struct lead *middle = low + (high - low) / 2;

		if (bytes_of(list, middle)[depth] < byte)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static void mark_from(const struct shortlist *list, const struct subject *subject, size_t start,
                      uint64_t *marks)
{
	const unsigned char *text = (const unsigned char *)buf_str(&subject->text) + start;
	size_t len = subject->text.len - start + (subject->extent == EXTENT_MORE_WORDS);
	const struct lead *low = list->leads;
	const struct lead *high = low + list->count;
	size_t earliest = list->last_rule;

	for (size_t depth = 0; low < high; depth++) {
		for (; low < high && low->len == depth; low++)
			mark(marks, low->rule);
		if (depth == len)
			break;
		low = first_from(list, low, high, depth, text[depth]);
		high = first_from(list, low, high, depth, text[depth] + 1U);
	}
	if (low == high || subject->extent == EXTENT_WHOLE)
		return;
	/* These rules are longer than the known text, so each may match and none is sure to. */
	for (; low < high; low++)
		earliest = low->rule < earliest ? low->rule : earliest;
	mark(marks, earliest);
}

uint32_t *shortlist_pick(const struct shortlist *list, const struct subject *subject)
{
	size_t words = list->last_rule / WORD_BITS + 1;
	auto_free uint64_t *marks = xcalloc(words, sizeof(*marks));
	size_t count = 0;

	mark(marks, list->first_rule);
	for (size_t i = 0; i < subject->start_count; i++)
		mark_from(list, subject, subject->starts[i], marks);
	for (size_t i = 0; i < words; i++)
		count += (size_t)__builtin_popcountll(marks[i]);

	uint32_t *picked = xcalloc(count + 1, sizeof(*picked));

	count = 0;
	for (size_t i = 0; i < words; i++)
		for (uint64_t word = marks[i]; word; word &= word - 1)
			picked[count++] = (uint32_t)(i * WORD_BITS + (size_t)__builtin_ctzll(word));
	return picked;
}
