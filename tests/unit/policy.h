/* Short ways for the policy's tests to load text and to look at what comes of it. */
#pragma once

#include "base/text.h"
#include "policy/policy.h"
#include "unit.h"

static inline struct policy *parsed(const char *text)
{
	struct policy *policy = NULL;
	struct error err;

	ck_assert_msg(policy_parse("p.conf", text, strlen(text), &policy, &err) == 0, "%.200s\n%s",
	              text, err.text);
	return policy;
}

/* The profile of the account "ann", who is in the groups "staff" and "domain users". */
static inline struct profile *resolved(const struct policy *policy)
{
	auto_account struct account account;
	struct profile *profile = NULL;
	struct error err;

	account_stand_in("ann", &account);
	strv_add(&account.groups, "staff");
	strv_add(&account.groups, "domain users");
	ck_assert_msg(policy_resolve(policy, &account, &profile, &err) == 0, "%s", err.text);
	return profile;
}

static inline struct profile *profile_of(const char *text)
{
	auto_policy struct policy *policy = parsed(text);

	return resolved(policy);
}

static inline char *printed(const struct policy *policy)
{
	struct buf out = { 0 };

	policy_print(policy, &out);
	return buf_take(&out);
}

static inline void assert_has(const char *text, const char *part)
{
	ck_assert_msg(strstr(text, part), "'%s' is not in: %.1000s", part, text);
}

static inline void assert_list(const struct strv *list, const char *expected)
{
	auto_buf struct buf joined = { 0 };

	for (size_t i = 0; i < list->len; i++)
		buf_printf(&joined, "%s%s", i ? "|" : "", list->items[i]);
	ck_assert_str_eq(buf_str(&joined), expected);
}
