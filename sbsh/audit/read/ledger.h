/*
 * The links of every chain in syslog's copy, so that neither order nor doubling matters. A record
 * takes 64 bytes. Call ledger_add() for each, then ledger_close(), then the rest.
 */
#pragma once

#include "audit/read/entry.h"
#include "base/error.h"

#define LEDGER_DIGEST_BYTES 16

struct chain_link {
	uint64_t seq;
	uint64_t line;
	const char *path;
	uint8_t hash[LEDGER_DIGEST_BYTES];
	uint8_t prev[LEDGER_DIGEST_BYTES];
	bool after_torn_line;
};

struct ledger_chain {
	char *host;
	char *name;
	struct chain_link *links; /* Never empty. */
	size_t len;
	size_t capacity;
	uint64_t compared_seq; /* The last that ledger_compare() met, or 0. */
};

/* Starts zeroed. */
struct ledger {
	struct ledger_chain *chains;
	size_t len;
	json_t *places; /* Of the chains, by key. */

	struct ledger_chain *compared; /* The chain of the last record that was compared. */
	uint64_t matched;
	uint64_t unconfirmed; /* Records since the last match. */
};

/* False if the entry is no whole record. Its path must outlast the ledger. */
bool ledger_add(struct ledger *ledger, const struct entry *entry);
void ledger_close(struct ledger *ledger);
void ledger_free(struct ledger *ledger);

/* Fails with the chain's first gap, conflict or broken link. */
int ledger_check(const struct ledger_chain *chain, struct error *err);

/* For each record of a log in order, then once at its end. Each fails where the copy differs. */
int ledger_compare(struct ledger *ledger, const struct entry *entry, struct error *err);
int ledger_compare_end(const struct ledger *ledger, struct error *err);

#define auto_ledger __attribute__((cleanup(ledger_free)))
