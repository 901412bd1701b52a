/*
 * Spares an account's commands the compiling of its rules. sbshd keeps a memfd for each recent
 * account, and never reads it. One supervisor fills and seals it before it reads anything of the
 * agent's, and only then do others get it. Each checks that it was made from its own layers.
 */
#pragma once

#include "policy/policy.h"

#define RULES_CACHE_ACCOUNTS 32

struct cached_rules {
	uid_t uid;
	int fd;
	uint64_t made_at_ms;
};

struct rules_cache {
	struct cached_rules items[RULES_CACHE_ACCOUNTS];
	size_t len;
	int own_fd; /* In a supervisor: what rules_cache_choose() gave for it. Otherwise -1. */
};

/* For sbshd: the descriptor that a new supervisor of this account is to keep, or -1. */
int rules_cache_choose(struct rules_cache *cache, uid_t uid, uint64_t now_ms);
void rules_cache_clear(struct rules_cache *cache);

/*
 * As policy_resolve(). ret_fd gets a sealed memfd that starts with the ruleset's index, or -1 where
 * there is no cache and `ulimit -f` leaves no room for one.
 */
int rules_cache_resolve(struct rules_cache *cache, const struct policy *policy,
                        const struct account *account, struct profile **ret_profile, int *ret_fd,
                        struct error *err);
/* Gives up the means to fill the cache. Call it before reading anything of the agent's. */
void rules_cache_seal(struct rules_cache *cache);
