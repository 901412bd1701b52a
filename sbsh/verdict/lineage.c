#include "verdict/lineage.h"

#include <string.h>

/* Bit 0 is the wait for an interpreter; the grants follow. */
struct lineage {
	struct lineage *next_in_bucket;
	size_t size;
	unsigned char bits[];
};

static bool has_bit(const struct lineage *lineage, size_t bit)
{
	return lineage && bit / 8 < lineage->size && (lineage->bits[bit / 8] >> bit % 8 & 1);
}

bool lineage_has_grant(const struct lineage *lineage, const struct rule *grant)
{
	return has_bit(lineage, grant->grant + 1);
}

bool lineage_awaits_interpreter(const struct lineage *lineage)
{
	return has_bit(lineage, 0);
}

struct lineage_draft lineage_begin(const struct ruleset *rules, const struct lineage *from)
{
	size_t size = rules->grant_count / 8 + 1;
	struct lineage_draft draft = { xcalloc(size, 1), size };

	if (from)
		memcpy(draft.bits, from->bits, from->size);
	draft.bits[0] &= (unsigned char)~1U;
	return draft;
}

void lineage_add_grant(struct lineage_draft *draft, const struct rule *grant)
{
	draft->bits[(grant->grant + 1) / 8] |= (unsigned char)(1U << (grant->grant + 1) % 8);
}

void lineage_await_interpreter(struct lineage_draft *draft)
{
	draft->bits[0] |= 1;
}

const struct lineage *lineage_finish(struct ruleset *rules, struct lineage_draft *draft)
{
	auto_free unsigned char *bits = take_ptr(&draft->bits);
	size_t size = draft->size;

	while (size > 0 && bits[size - 1] == 0)
		size--;
	if (size == 0)
		return NULL;

	struct lineage **bucket = &rules->lineages[table_hash(bits, size) % LINEAGE_BUCKETS];
	struct lineage *lineage = *bucket;

	while (lineage && (lineage->size != size || memcmp(lineage->bits, bits, size) != 0))
		lineage = lineage->next_in_bucket;
	if (lineage || rules->lineage_count == LINEAGES_MAX)
		return lineage;
	lineage = arena_alloc(&rules->arena, sizeof(*lineage) + size);
	lineage->next_in_bucket = *bucket;
	lineage->size = size;
	memcpy(lineage->bits, bits, size);
	rules->lineage_count++;
	return *bucket = lineage;
}
