#include "verdict/shortlist.h"

#include <stdint.h>
#include <string.h>

#define RULES_WORTH_INDEXING 16
#define WORD_BITS 64

/* What a rule's arguments must start with. */
struct lead {
	const unsigned char *bytes;
	size_t len;
	size_t rank; /* The rule's place in the policy's order. */
};

struct shortlist {
	size_t count;
	const struct rule **rules; /* By rank. */
	struct lead *leads;        /* Sorted by their bytes. */
};

static struct lead lead_of(const struct pattern *pattern, size_t rank)
{
	size_t len = pattern->len - (pattern->optional_tail ? 2 : 0);
	const char *wildcard = memchr(pattern->bytes, WILDCARD, len);

	return (struct lead){ (const unsigned char *)pattern->bytes,
		              wildcard ? (size_t)(wildcard - pattern->bytes) : len, rank };
}

static int compare_leads(const void *left, const void *right)
{
	const struct lead *a = left;
	const struct lead *b = right;

	return memcmp(a->bytes, b->bytes, a->len < b->len ? a->len : b->len)
	               ?: (a->len > b->len) - (a->len < b->len);
}

struct shortlist *shortlist_new(struct arena *arena, const struct rule *first)
{
	size_t count = 0;

	for (const struct rule *rule = first; rule; rule = rule->next_in_entry)
		count++;
	if (count < RULES_WORTH_INDEXING)
		return NULL;

	struct shortlist *list = arena_alloc(arena, sizeof(*list));

	list->rules = arena_alloc(arena, count * sizeof(const struct rule *));
	list->leads = arena_alloc(arena, count * sizeof(*list->leads));
	for (const struct rule *rule = first; rule; rule = rule->next_in_entry, list->count++) {
		list->rules[list->count] = rule;
		list->leads[list->count] = lead_of(&rule->arguments, list->count);
	}
	qsort(list->leads, count, sizeof(*list->leads), compare_leads);
	return list;
}

static void mark(uint64_t *marks, size_t rank)
{
	marks[rank / WORD_BITS] |= UINT64_C(1) << rank % WORD_BITS;
}

/* The first lead with at least this byte at this depth. All agree before it, and reach it. */
static const struct lead *first_from(const struct lead *low, const struct lead *high, size_t depth,
                                     unsigned byte)
{
	while (low < high) {
		const struct lead *middle = low + (high - low) / 2;

		if (middle->bytes[depth] < byte)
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
	size_t earliest = list->count - 1;

	for (size_t depth = 0; low < high; depth++) {
		for (; low < high && low->len == depth; low++)
			mark(marks, low->rank);
		if (depth == len)
			break;
		low = first_from(low, high, depth, text[depth]);
		high = first_from(low, high, depth, text[depth] + 1U);
	}
	if (low == high || subject->extent == EXTENT_WHOLE)
		return;
	/* These rules are longer than the known text, so each may match and none is sure to. */
	for (; low < high; low++)
		earliest = low->rank < earliest ? low->rank : earliest;
	mark(marks, earliest);
}

const struct rule **shortlist_pick(const struct shortlist *list, const struct subject *subject)
{
	size_t words = list->count / WORD_BITS + 1;
	auto_free uint64_t *marks = xcalloc(words, sizeof(*marks));
	size_t count = 0;

	mark(marks, 0);
	for (size_t i = 0; i < subject->start_count; i++)
		mark_from(list, subject, subject->starts[i], marks);
	for (size_t i = 0; i < words; i++)
		count += (size_t)__builtin_popcountll(marks[i]);

	const struct rule **picked = xcalloc(count + 1, sizeof(const struct rule *));

	count = 0;
	for (size_t i = 0; i < words; i++)
		for (uint64_t word = marks[i]; word; word &= word - 1)
			picked[count++] =
				list->rules[i * WORD_BITS + (size_t)__builtin_ctzll(word)];
	return picked;
}
