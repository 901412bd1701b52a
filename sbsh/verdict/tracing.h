/* Whether init must trace a command to uphold its rules. */
#pragma once

#include "verdict/ruleset.h"

enum tracing {
	TRACING_OFF,      /* mode = untraced: no exec is judged or recorded. */
	TRACING_UNNEEDED, /* trace = auto, and no rule can refuse: each exec is only recorded. */
	TRACING_NEEDED,   /* trace = auto, but something can refuse an exec. */
	TRACING_ALWAYS,
};

enum tracing tracing_of(const struct ruleset *rules);
/* Whether the gate may hold a program until a person has answered. */
bool tracing_may_ask(const struct ruleset *rules);

/* For TRACING_NEEDED: the part of the policy that needs the gate. The caller frees it. */
char *tracing_cause(const struct ruleset *rules);

struct rule;

/* For table.c, with each rule that it adds. */
void tracing_note_rule(struct ruleset *rules, const struct rule *rule);
