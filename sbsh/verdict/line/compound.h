/*
 * Denies that have bash's own syntax in them: a pipe, a list, a redirection or a variable. No one
 * program's arguments show that, so they hold in three other ways:
 *
 * - for a line whose text fits, apart from its blanks and quotes;
 * - for a line that has each of the rule's commands in order, with a pipe where it has one;
 * - at the gate, for the two programs of `A | B` when one pipe joins them.
 */
#pragma once

#include <sys/types.h>

#include "verdict/identity.h"
#include "verdict/line/survey.h"

void compound_add(struct ruleset *rules, const struct rule *deny);

/* How far a line has come through each rule's commands. Starts zeroed; the caller frees it. */
struct compound_progress {
	size_t *counts;
};

/* Each gives the deny that holds, or NULL. Steps must come in their order. */
const struct rule *compound_for_step(const struct ruleset *rules, const struct step *step,
                                     struct compound_progress *progress);
const struct rule *compound_for_line(const struct ruleset *rules, const char *line);
/* Remembers the pipes of a program that it lets pass. */
const struct rule *compound_for_exec(struct ruleset *rules, const struct program *program,
                                     pid_t pid);
