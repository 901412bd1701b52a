/* The rule that one exec of a learning run calls for. */
#pragma once

#include "base/strv.h"
#include "verdict/ruleset.h"

/*
 * A rule that allows the program at path with these arguments and little else, or NULL where only
 * a wider one could. The agent chose argv, and perhaps path: a word of theirs gets into the rule
 * only if none of its bytes means anything in a policy. The caller frees the rule.
 */
char *suggest_rule(const struct ruleset *rules, const char *path, const struct strv *argv);
/* The same, but the rule allows no other arguments. */
char *suggest_exact_rule(const struct ruleset *rules, const char *path, const struct strv *argv);
