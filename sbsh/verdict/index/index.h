/*
 * A ruleset's rules and entries as one block without pointers, with all that spares a decision a
 * walk through them. It is made from the rules alone, so one block serves many commands: each maps
 * it, and reads out only the entries that its programs name.
 *
 * Its maker is trusted. An offset that leads outside it ends the process with status 125.
 */
#pragma once

#include "verdict/table.h"

/* The keys of a scope's entries, as lists of texts. */
struct roll {
	struct index_list names;
	struct index_list paths; /* Sorted. */
	struct index_list tools; /* Those that have `files`, which are in neither of the others. */
};

/* The start of the block. */
struct index {
	uint32_t version;
	uint32_t size;
	struct index_list texts;     /* Bytes. A text is an offset into them, or 0 for NULL. */
	struct index_list rules;     /* Of struct stored_rule, by number. */
	struct index_list entries;   /* Of struct stored_entry, by number. */
	struct index_list buckets;   /* Entries' numbers, by the hash of their keys. */
	struct index_list compounds; /* Rules' numbers. */
	struct index_list asks;      /* Bytes: another index, or none. */
	struct roll rolls[SCOPE_COUNT];

	/* Denied programs with a wildcard after their first character. */
	uint32_t denies_on_path;
	struct index_list denied_dirs; /* Sorted, each with its last slash. */
	uint32_t shortest_denied; /* Of the parts before the wildcard, without their directories. */
	uint32_t longest_denied;

	/* As in struct ruleset. */
	uint32_t has_claude_rules;
	uint32_t grant_count;
	uint32_t longest_glob_key;
	uint32_t first_restriction;
	uint32_t allows_everything;
};

/*
 * Builds the index if needed. It lasts until index_drop(), which a change of the rules must call.
 */
const struct index *index_of(struct ruleset *rules);
void index_drop(struct ruleset *rules);

/*
 * Gives a new ruleset the rules of the index at the start of these bytes, which must be aligned
 * and outlast it. False if the index is cut short, or of another version.
 */
bool index_load(struct ruleset *rules, struct bytes block);

NEVER_NULL const void *index_items(const struct index *index, struct index_list list, size_t size);
/* One item of a list of texts. */
NEVER_NULL const char *index_text(const struct index *index, struct index_list list, size_t at);

/* For table.c, which keeps the results. They live in the ruleset's arena. */
struct rule *index_read_rule(struct ruleset *rules, uint32_t number);
/* NULL if there is no such entry. */
struct entry *index_read_entry(struct ruleset *rules, const char *key);

/* Whether the entry can take something away. */
bool entry_is_guard(const struct entry *entry);
bool entry_in_rule_scope(const struct entry *entry, enum rule_scope rule_scope);
