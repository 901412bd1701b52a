/* Checks a log's chain: verify_line() for each line in order, then verify_finish(). */
#pragma once

#include "audit/chain.h"
#include "base/error.h"

/* Starts zeroed. */
struct verifier {
	uint64_t line; /* The number of the last line, in its file. */
	uint64_t records;
	uint64_t torn_lines;
	uint64_t first_seq;
	uint64_t seq;
	char hash[CHAIN_HASH_SIZE]; /* Of the last line; empty before the first. */
	bool pending_torn;          /* The last line is no record; the next one must excuse it. */
	struct chain_head head;     /* Set it, where it is known, to have the log's end checked. */
};

/* Each fails with a text that names the first bad line. A line comes without its newline. */
int verify_line(struct verifier *verifier, const char *line, size_t len, struct error *err);
int verify_finish(const struct verifier *verifier, struct error *err);
