/* Picks, from one program's many rules, those whose literal start agrees with the arguments. */
#pragma once

#include "verdict/rule.h"

struct shortlist;

/* Indexes the rules from first on, by next_in_entry. NULL if they are too few to need it. */
struct shortlist *shortlist_new(struct arena *arena, const struct rule *first);

/*
 * In the policy's order and ending in NULL: every rule that the subject matches, and the first that
 * it may match. The very first rule is always among them. The caller frees the array.
 */
NEVER_NULL const struct rule **shortlist_pick(const struct shortlist *list,
                                              const struct subject *subject);
