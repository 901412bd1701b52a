/* Finds the rules in a scope that name a file. The work grows with the files, not with the rules.
 */
#pragma once

#include "verdict/table.h"

/* Fills rules->rule_scopes[rule_scope], in the policy's order. Fails for any reason but a file's
 * absence.
 */
int rule_scope_resolve(struct ruleset *rules, enum rule_scope rule_scope, struct error *err);
