/* Joins the numbered parts in which a long record reaches syslog. They may come in any order. */
#pragma once

#include "audit/read/entry.h"

#define PARTS_RECORDS_MAX 256

/* Starts zeroed. */
struct parts {
	struct unjoined {
		uint64_t key;
		json_t *texts; /* By each part's number. */
		size_t bytes;
	} waiting[PARTS_RECORDS_MAX]; /* Oldest first. */
	size_t count;
	size_t bytes;
	uint64_t joined_keys[PARTS_RECORDS_MAX]; /* The latest, to know a doubled part by. */
	uint64_t joined;
	uint64_t lost; /* Records that were given up. */
};

/* True, with the record's line in out, if this was the last part that it lacked. */
bool parts_add(struct parts *parts, const struct entry *part, struct buf *out);
/* Gives up the records that still wait. */
void parts_finish(struct parts *parts);
