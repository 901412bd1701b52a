#include "policy/approvers.h"

#include "policy/model.h"

void policy_approver_groups(const struct policy *policy, const struct account *account,
                            struct strv *groups)
{
	for (const struct section *section = policy->sections; section; section = section->next)
		for (const struct setting *at = section->settings; at; at = at->next)
			if (at->key == key_named("approvers") &&
			    strv_contains(&account->groups, at->text))
				strv_add(groups, at->text);
	strv_sort_unique(groups);
}
