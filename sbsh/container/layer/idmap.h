/*
 * Root makes an account the owner of another's files, within one idmapped mount of a workspace, so
 * that the account can change its copies of them. idmap_map_ids() keeps it from reading any more.
 */
#pragma once

#include <sys/stat.h>

#include "base/error.h"
#include "policy/account.h"

/* What a process's access to files is decided by. */
struct file_ids {
	uid_t uid;
	gid_t gid;
	gid_t *groups;
	size_t group_count;
};

/* Remembers a user namespace from one call to the next. Start with IDMAP_NONE. */
struct idmap {
	uid_t owner;
	gid_t group;
	int namespace_fd;
};

#define IDMAP_NONE ((struct idmap){ .namespace_fd = -1 })

/*
 * A detached, read-only mount of the directory dir_fd, in which its owner and group have changed
 * places with the account's; or a negative errno. spelled is the policy's path to it, and must
 * lead there by no symlink that a third party could have aimed. -EOPNOTSUPP if the kernel cannot.
 */
int idmap_directory(struct idmap *idmap, const char *spelled, int dir_fd,
                    const struct account *account, struct error *err);

/*
 * The ids that have, through the loan's mount, exactly the rights that ids have on the host. The
 * caller frees their groups.
 */
struct file_ids idmap_map_ids(const struct idmap *idmap, const struct account *account,
                              const struct file_ids *ids);

/* A user namespace that has the account's own ids and no others, or a negative errno. */
int idmap_identity(const struct account *account);
