/* Rules as Claude Code writes them. Those for Bash and for domains become ours; the rest leave a
 * note. */
#pragma once

#include "policy/model.h"

/* Whether an item of allow or deny is such a rule rather than one of ours. */
bool claude_is_rule(const char *text);

/* The text of the rule must live as long as the policy. */
int claude_add_rule(struct policy *policy, struct section *section, struct setting rule,
                    struct error *err);
/* Adds each rule of a list that commas or spaces separate, as --allowedTools takes it. */
int claude_add_list(struct policy *policy, struct section *section, struct setting list,
                    struct error *err);
/* Adds the rules of the settings.json that a setting names. */
int claude_add_settings(struct policy *policy, struct section *section,
                        const struct setting *setting, struct error *err);
