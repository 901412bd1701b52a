/* What a policy grants and forbids an account, in a form that tells whether a reload narrows it. */
#pragma once

#include "policy/policy.h"

/* Both are sorted lists of "key = value". */
struct policy_terms {
	struct strv grants;
	struct strv restrictions;
};

int policy_list_terms(const struct policy *policy, const struct account *account,
                      struct policy_terms *terms, struct error *err);
/* Fails, and names the setting, if a grant has gone or a restriction has come. */
int policy_terms_check(const struct policy_terms *before, const struct policy_terms *now,
                       struct error *err);
void policy_terms_free(struct policy_terms *terms);

#define auto_policy_terms __attribute__((cleanup(policy_terms_free)))
