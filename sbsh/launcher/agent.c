#include "launcher/agent.h"

#include "base/contract.h"
#include "base/text.h"

struct agent {
	const char *name;
	const char *key_variables; /* Inside the container. */
	const char *key_advice;
	const char *const *first_arguments;
	const char *const *continue_arguments;
};

#define WORDS(...) ((const char *const[]){ __VA_ARGS__, NULL })

static const struct agent agents[] = {
	{ "claude", "ANTHROPIC_API_KEY CLAUDE_CODE_OAUTH_TOKEN ANTHROPIC_AUTH_TOKEN",
	  "ANTHROPIC_API_KEY, or CLAUDE_CODE_OAUTH_TOKEN to what `claude setup-token` prints", NULL,
	  WORDS("--continue") },
	/* A project's settings may ask for Codex's own sandbox, which cannot start here. */
	{ "codex", "CODEX_API_KEY", "OPENAI_API_KEY",
	  WORDS("-c", "sandbox_mode=danger-full-access"), WORDS("resume", "--last") },
};

const struct agent *agent_find(const char *name)
{
	for (size_t i = 0; i < ARRAY_LEN(agents); i++)
		if (streq(agents[i].name, name))
			return &agents[i];
	return NULL;
}

const char *agent_name(const struct agent *agent)
{
	return agent->name;
}

static void add_words(struct strv *words, const char *const *more)
{
	for (; more && *more; more++)
		strv_add(words, *more);
}

void agent_command(const struct agent *agent, char *const *arguments, struct strv *words)
{
	strv_add(words, agent->name);
	add_words(words, agent->first_arguments);
	if (arguments[0] && streq(arguments[0], "--continue")) {
		add_words(words, agent->continue_arguments);
		arguments++;
	}
	add_words(words, (const char *const *)arguments);
}

int agent_set_policy(const struct agent *agent, struct policy *policy, struct error *err)
{
	TRY(policy_override(policy, agent->name, "preset", agent->name, err));
	TRY(policy_override(policy, agent->name, "preset", "dev", err));
	return policy_override(policy, agent->name, "timeout", "none", err);
}

static bool has_key(const struct agent *agent, const struct network_profile *network)
{
	for (size_t i = 0; i < network->secret_count; i++) {
		const struct secret *secret = &network->secrets[i];
		const char *value = secret->from_env ? getenv(secret->from_env) : NULL;

		if (text_lists(agent->key_variables, secret->env) &&
		    (!secret->optional || (value && value[0])))
			return true;
	}
	return false;
}

void agent_check_key(const struct agent *agent, const struct policy *policy,
                     const struct account *account)
{
	auto_profile struct profile *profile = NULL;
	struct error ignored; /* The command reports a policy that cannot be resolved. */

	if (policy_resolve(policy, account, &profile, &ignored) == 0 &&
	    !has_key(agent, &profile->network))
		say("%s has no key, since your login stays outside; set %s", agent->name,
		    agent->key_advice);
}

void agent_explain_status(const struct agent *agent, int status)
{
	if (status == STATUS_NOT_INSTALLED)
		say("install %s, or name its place: agent-sandbox --set toolchains=PATH %s",
		    agent->name, agent->name);
}
