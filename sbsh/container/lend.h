/* Root lends an account the rights of a workspace's owner, within one mount of that workspace. */
#pragma once

#include <sys/stat.h>

#include "base/error.h"
#include "policy/account.h"

/* Remembers a user namespace from one call to the next. Start with LOAN_NONE. */
struct loan {
	uid_t owner;
	gid_t group;
	int namespace_fd;
};

#define LOAN_NONE ((struct loan){ .namespace_fd = -1 })

/*
 * A detached, read-only mount of the directory dir_fd, in which its owner and group have changed
 * places with the account's; or a negative errno. spelled is the policy's path to it, and must
 * lead there by no symlink that a third party could have aimed. -EOPNOTSUPP if the kernel cannot.
 */
int lend_directory(struct loan *loan, const char *spelled, int dir_fd,
                   const struct account *account, struct error *err);

/* A user namespace that has the account's own ids and no others, or a negative errno. */
int lend_nothing(const struct account *account);
