/* From a refusal in the log to the rule that would allow it, under this host's policy. */
#pragma once

#include "audit/read/entry.h"
#include "base/error.h"

struct remedies;

/* A NULL config is the system's policy. If that cannot be read, it says so and names no rules. */
int remedies_new(const char *config, struct remedies **ret_remedies, struct error *err);
void remedies_free(struct remedies *self);

/*
 * "allow = RULE" or "network = RULE"; or, where no plain rule would help, "no rule: " and why.
 * It lasts until the next call, and has not been made safe to print.
 */
NEVER_NULL const char *remedy_for(struct remedies *self, const struct entry *entry);
