/* The records of the latest commands, unparsed and in bounded memory, for the page. */
#pragma once

#include "audit/read/open_commands.h"

#define TIMELINE_ROWS_MAX 5000
#define TIMELINE_BYTES_MAX (32UL << 20)
/* For each part of one command. */
#define TIMELINE_PART_BYTES (128UL << 10)

enum timeline_part {
	PART_FRAME, /* The first record, `end`, and events such as `ask`. */
	PART_PROGRAMS,
	PART_STREAMS,
	PART_CALLS,
	PART_COUNT,
};

/* A command, or an event outside any. */
struct timeline_row {
	struct buf parts[PART_COUNT]; /* Records, one a line. */
	bool is_cut[PART_COUNT];
	bool has_refusal;
	char *host; /* By syslog's header, or NULL. */
};

/* Starts zeroed. */
struct timeline {
	struct timeline_row rows[TIMELINE_ROWS_MAX]; /* A ring, by each row's number. */
	uint64_t first;                              /* The rows before it have been dropped. */
	uint64_t end;
	size_t bytes;
	struct open_commands open;
	uint64_t open_rows[OPEN_COMMANDS_MAX];
};

void timeline_add(struct timeline *self, const struct entry *entry);
void timeline_free(struct timeline *self);

static inline const struct timeline_row *timeline_row(const struct timeline *timeline,
                                                      uint64_t number)
{
	return &timeline->rows[number % TIMELINE_ROWS_MAX];
}

/* Reads the record at *at, which starts as 0, and goes past it. False after the last. */
bool timeline_next_entry(const struct buf *part, size_t *at, struct entry *ret_entry);
