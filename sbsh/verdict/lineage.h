/* Lineages, which are shared: equal ones are the same object. */
#pragma once

#include "verdict/table.h"

/* Beyond this many different lineages, a process that needs a new one gets none. */
#define LINEAGES_MAX 4096

struct lineage_draft {
	unsigned char *bits;
	size_t size;
};

bool lineage_has_grant(const struct lineage *lineage, const struct rule *grant);
/* Whether the process is the env of an allowed script's #! line, about to start its interpreter. */
bool lineage_awaits_interpreter(const struct lineage *lineage);

/* Starts from the grants of a lineage. lineage_finish() frees the draft. */
struct lineage_draft lineage_begin(const struct ruleset *rules, const struct lineage *from);
void lineage_add_grant(struct lineage_draft *draft, const struct rule *grant);
void lineage_await_interpreter(struct lineage_draft *draft);
const struct lineage *lineage_finish(struct ruleset *rules, struct lineage_draft *draft);
