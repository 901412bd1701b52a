/* What a stretch of the log comes to, in bounded memory. */
#pragma once

#include "audit/read/open_commands.h"
#include "ctl/report/remedy.h"
#include "ctl/report/tally.h"

enum topic {
	TOPIC_ACCOUNTS,
	TOPIC_FAILURES,
	TOPIC_REFUSALS,
	TOPIC_HOSTS,
	TOPIC_FILES,
	TOPIC_SECRETS,
	TOPIC_PEOPLE,
	TOPIC_COUNT,
};

/* What the log admits to lacking, and the field that counts it. */
#define GAP_COUNT 8
extern const struct gap {
	const char *field;
	const char *words;
} gaps[GAP_COUNT];

/* Starts zeroed, but for remedies. */
struct summary {
	struct remedies *remedies;
	char first_time[ENTRY_WORD_SIZE];
	char last_time[ENTRY_WORD_SIZE];
	uint64_t started;
	uint64_t ended; /* Of those that were seen to start. */
	uint64_t refused_lines;
	uint64_t detached;
	uint64_t unnamed_files; /* Changed, and past the number that `end` lists. */
	uint64_t gaps[GAP_COUNT];
	uint64_t lost_commands; /* Their supervisor was killed. */
	uint64_t lost_lines;    /* Of the log. */
	struct tally topics[TOPIC_COUNT];
	struct open_commands open;
	struct buf commands[OPEN_COMMANDS_MAX]; /* The start of each open command's line. */
};

/* False if the entry turns out to be no record. */
bool summary_add(struct summary *self, const struct entry *entry);
void summary_free(struct summary *self);

/* Adds the figures in an `end`, `start`, `refuse` or `login` to those of each gap. */
void gaps_add(uint64_t counts[GAP_COUNT], const json_t *record);

/* Each appends one line without its newline, in text that is safe to print. */
void summary_describe_period(const struct summary *self, struct buf *out);
void summary_describe_commands(const struct summary *self, struct buf *out);
void summary_describe_topic(const struct summary *self, enum topic topic, struct buf *out);
/* Adds a phrase for each kind of thing that is missing from the log. */
void summary_list_gaps(const struct summary *self, struct strv *phrases);
const char *topic_title(enum topic topic);
