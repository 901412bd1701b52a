/* What the rules say of one program. The line check and the gate both ask here. */
#pragma once

#include "verdict/identity.h"
#include "verdict/lineage.h"

enum outcome {
	OUTCOME_UNLISTED,
	OUTCOME_DENIED,
	OUTCOME_FAILED, /* A file could not be looked at. */
	OUTCOME_MAYBE,  /* A rule allows it for some values of its computed words. */
	OUTCOME_ALLOWED,
};

struct judgement {
	enum outcome outcome;
	const struct rule *rule;       /* The rule that decided, if any. */
	const struct entry *nearest;   /* Has allow rules for this program, if any has. */
	const struct lineage *lineage; /* The lineage that the program gets if it runs. */
	/* The path, if the program is on record by that and not by its argv[0]; else NULL. */
	const char *path_called;
	enum multicall multicall;
	struct error failure;
};

void judge_program(struct ruleset *rules, const struct program *program,
                   const struct lineage *lineage, struct judgement *ret_judgement);
/* Asks the denies alone: what they let pass is OUTCOME_ALLOWED, with no rule and no lineage. */
void judge_denies(struct ruleset *rules, const struct program *program,
                  struct judgement *ret_judgement);

/* Whether the program may start, given the mode. */
bool judgement_admits(const struct ruleset *rules, const struct judgement *judgement);
