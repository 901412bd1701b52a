/* The agents that `agent-sandbox NAME` opens. NAME is also their preset, program and session. */
#pragma once

#include "base/strv.h"
#include "policy/policy.h"

/* NULL if no agent has this name. */
const struct agent *agent_find(const char *name);
const char *agent_name(const struct agent *agent);

/* Adds the words of the command that starts the agent with these arguments. */
void agent_command(const struct agent *agent, char *const *arguments, struct strv *words);
/* Call it before the flags are applied, which may change what it sets. */
int agent_set_policy(const struct agent *agent, struct policy *policy, struct error *err);
/* Says how to give the agent a key, if the policy has none for it. */
void agent_check_key(const struct agent *agent, const struct policy *policy,
                     const struct account *account);
/* Says how to bring the agent's program in, if its status means that bash did not find it. */
void agent_explain_status(const struct agent *agent, int status);
