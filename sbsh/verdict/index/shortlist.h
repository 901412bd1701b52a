/* Picks, from one program's many rules, those whose literal start agrees with the arguments. */
#pragma once

#include "verdict/table.h"

struct shortlist;

/*
 * Fills an empty buffer with a list, without pointers, of the rules from first on, by
 * next_in_entry. It stays empty if they are too few to need it.
 */
void shortlist_build(const struct ruleset *rules, uint32_t first, struct buf *out);

/*
 * Rules' numbers, in the policy's order and ending in 0: every rule that the subject matches, and
 * the first that it may match. The very first rule is always among them. The caller frees the
 * array.
 */
NEVER_NULL uint32_t *shortlist_pick(const struct shortlist *list, const struct subject *subject);
