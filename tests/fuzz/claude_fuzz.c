/* Any bytes as Claude Code's settings.json or, after =, as the value of --allowedTools. */
#include "base/text.h"
#include "fuzz.h"
#include "policy/policy.h"

static void check_settings(struct bytes input)
{
	auto_free char *text = xasprintf("[default]\nclaude_settings = %s/settings\n", fuzz_dir());
	auto_policy struct policy *policy = NULL;
	auto_profile struct profile *profile = NULL;
	auto_account struct account account;
	struct error err = { "" };

	account_stand_in("ann", &account);
	fuzz_put("settings", input);
	if (policy_parse("fuzz.conf", text, strlen(text), &policy, &err) < 0 ||
	    policy_resolve(policy, &account, &profile, &err) < 0)
		require(strstr(err.text, "settings"));
}

static void check_flag(struct bytes input)
{
	auto_free char *value = xstrndup(input.data, input.len);
	auto_policy struct policy *policy = NULL;
	struct error err = { "" };

	require(policy_parse("fuzz.conf", "", 0, &policy, &err) == 0);
	if (policy_override_claude(policy, "--allowedTools", RULE_ALLOW, value, &err) < 0)
		require(strstr(err.text, "--allowedTools"));
}

/* An error names where the fault is. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct bytes input = { (const char *)data, size };

	if (size > 0 && data[0] == '=')
		check_flag((struct bytes){ input.data + 1, size - 1 });
	else
		check_settings(input);
	return 0;
}
