/* Any bytes as a policy file. What is printed of one must never be read as something else. */
#include <stdio.h>

#include "base/text.h"
#include "fuzz.h"
#include "policy/policy.h"

static void use(const struct policy *policy)
{
	auto_account struct account account;
	auto_profile struct profile *profile = NULL;
	auto_strv struct strv env = { 0 };
	struct error err;

	account_stand_in("ann", &account);
	if (policy_resolve(policy, &account, &profile, &err) < 0)
		return;
	free(profile_help(profile, "ann"));
	profile_environment(profile, "ann", "/", &profile->env, &env);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	auto_policy struct policy *policy = NULL;
	auto_policy struct policy *reread = NULL;
	auto_buf struct buf text = { 0 };
	auto_buf struct buf again = { 0 };
	struct error err;

	/* That key would open whatever file the input names. */
	if (memmem(data, size, "_settings", strlen("_settings")))
		return -1;
	if (policy_parse("fuzz.conf", (const char *)data, size, &policy, &err) < 0)
		return 0;
	use(policy);
	policy_print(policy, &text);
	if (policy_parse("printed", buf_str(&text), text.len, &reread, &err) < 0)
		return 0;
	policy_print(reread, &again);
	if (!streq(buf_str(&text), buf_str(&again))) {
		fprintf(stderr, "printed:\n%s\nand then:\n%s\n", buf_str(&text), buf_str(&again));
		abort();
	}
	return 0;
}
