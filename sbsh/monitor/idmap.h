/*
 * Within one idmapped mount of a workspace, the ids that write change places with the owner and the
 * group, so that the agent can change its copies of their files. An overlay that is made under
 * idmap_assume() keeps it from reading any more. Each function returns 0 or a negative errno.
 */
#pragma once

#include <sys/stat.h>

#include "base/spawn.h"

/* For a detached mount of the directory dir. -EOPNOTSUPP if the kernel cannot. */
int idmap_mount(int mount_fd, const struct stat *dir, const struct user_ids *writer);

/*
 * Root meets files with the account's rights alone, and keeps the right to mount. lent is the
 * directory of idmap_mount(), or NULL. Call idmap_restore() whatever the result.
 */
int idmap_assume(const struct user_ids *account, const struct user_ids *writer,
                 const struct stat *lent);
void idmap_restore(void);

/* Gives a session's user namespace these ids and the owner of its saved work, each as itself. */
int idmap_session(pid_t pid, const struct user_ids *writer, const struct user_ids *account,
                  const struct stat *saved);
