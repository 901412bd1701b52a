/* Policy files and their layers: policy_load(), policy_override() for flags, policy_resolve(). */
#pragma once

#include "policy/account.h"
#include "policy/profile.h"

struct policy;

enum policy_trust {
	POLICY_ANY_OWNER,
	POLICY_ROOT_ONLY, /* Refuse a file or directory that anyone but root can change. */
};

/*
 * Reads path, then conf.d beside it if path is named sbsh.conf. With a NULL path it reads
 * SYSTEM_POLICY, or the shipped policy where that does not exist. Every section is checked,
 * whomever it is for.
 */
int policy_load(const char *path, enum policy_trust trust, struct policy **ret_policy,
                struct error *err);
/* The same for the content of one file, which name stands for in messages. */
int policy_parse(const char *name, const char *text, size_t len, struct policy **ret_policy,
                 struct error *err);
void policy_free(struct policy *policy);

static inline void policy_free_pointer(struct policy **policy)
{
	policy_free(*policy);
}

#define auto_policy __attribute__((cleanup(policy_free_pointer)))

/*
 * Sets a key in a last layer, for everyone. flag, such as "--allow", names it in messages. A path
 * may be relative to the current directory, and that of "--dir" is taken literally, % and all.
 */
int policy_override(struct policy *policy, const char *flag, const char *key, const char *value,
                    struct error *err);
/* The same for the spellings that `claude -p --allowedTools` takes. */
int policy_override_claude(struct policy *policy, const char *flag, enum rule_effect effect,
                           const char *value, struct error *err);

/* Adds this directory to `mounts` for whoever has the preset dev, and no deny of reading outside.
 */
void policy_offer_repository(struct policy *policy, const char *top);

/*
 * Applies the layers. Looks for no file but `toolchains`, and asks NSS only about a section whose
 * name differs from the account's in case alone. The profile does not depend on the policy living
 * on.
 */
int policy_resolve(const struct policy *policy, const struct account *account,
                   struct profile **ret_profile, struct error *err);

/*
 * The same, with the rules from an earlier call's `compiled` in the sealed file fd, if they were
 * made from the same. If not, or if fd is -1, it compiles them and appends that to compiled.
 */
int policy_resolve_compiled(const struct policy *policy, const struct account *account, int fd,
                            struct profile **ret_profile, struct buf *compiled, struct error *err);

/* Appends every section but the built-in ones, as a clean policy file. */
void policy_print(const struct policy *policy, struct buf *out);

/*
 * Adds notes on what was passed over, and warnings on what gives more than it seems to: for one
 * account, or with NULL for everyone that a section names. Looks at NSS and at files.
 */
int policy_review(const struct policy *policy, const struct account *account, struct strv *notes,
                  struct strv *warnings, struct error *err);

/* Adds the images that sections name for the namespace backend. */
void policy_list_images(const struct policy *policy, struct strv *images);
