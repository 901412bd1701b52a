/*
 * Holds back the latest records from syslog, to drop those that came twice and to put each chain's
 * in order. Two different records with one seq are both kept.
 */
#pragma once

#include <sys/queue.h>

#include "audit/read/entry.h"

#define REORDER_RECORDS_MAX 1024
#define REORDER_CHAINS_MAX 1024

struct held {
	TAILQ_ENTRY(held) link;
	uint64_t key;
	struct entry entry;
	char text[];
};

struct reorder {
	TAILQ_HEAD(, held) queue;
	size_t count;
	size_t bytes;
	struct reorder_chain {
		uint64_t key;
		uint64_t highest_seq;
		uint64_t *seen; /* The hashes of its latest records, by seq. */
	} chains[REORDER_CHAINS_MAX];
	uint64_t chains_met;
};

void reorder_init(struct reorder *order);
void reorder_add(struct reorder *order, const struct entry *entry);
/* The next record that need wait no longer, or any with drain. The caller frees it. */
struct held *reorder_take(struct reorder *order, bool drain);
void reorder_free(struct reorder *order);
