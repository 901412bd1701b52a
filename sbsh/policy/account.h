/* An account as NSS knows it at this moment. */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "base/strv.h"

struct account {
	char *name;
	char *home;
	char *shell;
	uid_t uid;
	gid_t gid;
	gid_t *gids;        /* Every group, the primary one first. */
	struct strv groups; /* Their names in the same order; the number for a nameless one. */
};

/*
 * From here on a look-up fails with ETIMEDOUT after this long. NSS is then left in mid-call, so
 * this is for a process that ends soon after a failure. It takes SIGALRM.
 */
void account_bound_waits(unsigned seconds);

/* Both return -ENOENT if there is no such account, and another errno if the look-up failed. */
int account_by_uid(uid_t uid, struct account *ret_account, struct error *err);
int account_by_name(const char *name, struct account *ret_account, struct error *err);
/* The same for this process, with the groups that it has rather than those that it could have. */
int account_of_process(struct account *ret_account, struct error *err);
/* An account that NSS does not know, in no group, for asking what the policy would give it. */
void account_stand_in(const char *name, struct account *ret_account);
/* Whether its own entry, which does not list its groups, is as it was. */
bool account_entry_is_current(const struct account *account);
/* In all that a container is made from. */
bool account_equal(const struct account *one, const struct account *other);
void account_free(struct account *account);

/* How NSS spells the user or group that it finds by name; -ENOENT if none. The caller frees it. */
int account_spelling(const char *name, bool is_group, char **ret_name, struct error *err);

/*
 * Whether the group's own entry lists the account: 1 or 0. getgrouplist() leaves out, in silence,
 * the groups of a source that fails, while this look-up tells.
 */
int account_is_listed_in(const struct account *account, const char *group, struct error *err);

/* Fails if the account is past its expiry date. Needs the right to read /etc/shadow. */
int account_check_expiry(const struct account *account, struct error *err);

#define auto_account __attribute__((cleanup(account_free)))
