/* A deny whose text has several readings holds in each of them. */
#pragma once

#include <stdbool.h>

struct rule;
struct ruleset;

/* Adds the further readings of a deny that is in the table, as rules that bear its text. */
void deny_add_readings(struct ruleset *rules, const struct rule *deny);

/* Whether the text is programs without the commas between them, as in "curl wget". */
bool deny_lists_programs(const char *text);
/* Whether a word is one of the programs that policies often deny. */
bool deny_knows_program(const char *word);
