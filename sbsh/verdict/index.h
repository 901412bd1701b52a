/*
 * What spares a decision a walk through all the rules. It is made from the rules alone, so it can
 * be made long before a command arrives.
 */
#pragma once

#include "verdict/table.h"

/* The keys of a scope's entries. */
struct roll {
	struct strv names;
	struct strv paths; /* Sorted. */
	struct strv tools; /* Those that have `files`, which are in neither of the others. */
};

struct index {
	struct arena arena; /* Holds each entry's shortlists. */
	struct roll rolls[SCOPE_COUNT];

	/* Denied programs with a wildcard after their first character. */
	bool denies_on_path;
	struct strv denied_dirs; /* Sorted, each with its last slash. */
	size_t shortest_denied;  /* Of the parts before the wildcard, without their directories. */
	size_t longest_denied;
};

/*
 * Builds the index if needed. It lasts until index_drop(), which a change of the rules must call.
 */
const struct index *index_of(struct ruleset *rules);
void index_drop(struct ruleset *rules);

/* Whether the entry can take something away. */
bool entry_is_guard(const struct entry *entry);
bool entry_in_rule_scope(const struct entry *entry, enum rule_scope rule_scope);
