/* Who may approve, apart from root. */
#pragma once

#include "policy/policy.h"

/* Adds those of the account's groups that any section names as its `approvers`. */
void policy_approver_groups(const struct policy *policy, const struct account *account,
                            struct strv *groups);
