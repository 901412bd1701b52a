#include "audit/read/reorder.h"

#include <string.h>

#define HELD_BYTES_MAX (16UL << 20)
#define SEEN_MAX 4096

void reorder_init(struct reorder *order)
{
	memset(order, 0, sizeof(*order));
	TAILQ_INIT(&order->queue);
}

/* Past the limit, a new chain takes the place of an old one. */
static struct reorder_chain *find_chain(struct reorder *order, uint64_t key)
{
	for (size_t i = 0; i < order->chains_met && i < REORDER_CHAINS_MAX; i++)
		if (order->chains[i].key == key)
			return &order->chains[i];

	struct reorder_chain *chain = &order->chains[order->chains_met++ % REORDER_CHAINS_MAX];

	free(chain->seen);
	*chain = (struct reorder_chain){ key, 0, xcalloc(SEEN_MAX, sizeof(uint64_t)) };
	return chain;
}

static struct held *first_after(struct reorder *order, uint64_t key, uint64_t seq)
{
	struct held *held = TAILQ_FIRST(&order->queue);

	while (held && (held->key != key || held->entry.seq <= seq))
		held = TAILQ_NEXT(held, link);
	return held;
}

void reorder_add(struct reorder *order, const struct entry *entry)
{
	struct reorder_chain *chain = find_chain(order, entry_chain_key(entry));
	uint64_t hash = entry_mix(1, entry->text.data, entry->text.len);
	struct held *later = NULL;

	if (chain->seen[entry->seq % SEEN_MAX] == hash)
		return;
	chain->seen[entry->seq % SEEN_MAX] = hash;
	if (entry->seq < chain->highest_seq)
		later = first_after(order, chain->key, entry->seq);
	else
		chain->highest_seq = entry->seq;

	struct held *held = xmalloc(sizeof(*held) + entry->text.len);

	held->key = chain->key;
	held->entry = *entry;
	held->entry.text.data = memcpy(held->text, entry->text.data, entry->text.len);
	if (later)
		TAILQ_INSERT_BEFORE(later, held, link);
	else
		TAILQ_INSERT_TAIL(&order->queue, held, link);
	order->count++;
	order->bytes += entry->text.len;
}

struct held *reorder_take(struct reorder *order, bool drain)
{
	struct held *held = TAILQ_FIRST(&order->queue);

	if (!held ||
	    (!drain && order->count <= REORDER_RECORDS_MAX && order->bytes <= HELD_BYTES_MAX))
		return NULL;
	TAILQ_REMOVE(&order->queue, held, link);
	order->count--;
	order->bytes -= held->entry.text.len;
	return held;
}

void reorder_free(struct reorder *order)
{
	for (struct held *held; (held = reorder_take(order, true));)
		free(held);
	for (size_t i = 0; i < REORDER_CHAINS_MAX; i++)
		free(order->chains[i].seen);
}
