/* A deny whose text has several readings holds in each of them. */
#pragma once

#include <stdbool.h>

#include "base/strv.h"

struct rule;
struct ruleset;

/* Adds the further readings of a deny that is in the table, as rules that bear its text. */
void deny_add_readings(struct ruleset *rules, const struct rule *deny);

/* Whether the text is programs without the commas between them, as in "curl wget". */
bool deny_lists_programs(const char *text);

/*
 * Whether the text has no quotes or other punctuation, and starts as a program, a path, a host or a
 * method does. Such a rule always loads.
 */
bool deny_is_plain_rule(const char *text);
/* Whether the text, up to a #, is several words of letters, the first of them no common program. */
bool deny_is_prose(const char *text);
/* The parts between commas and semicolons if each is a plain rule, and otherwise none. */
void deny_split(const char *text, size_t len, struct strv *ret_rules);
