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
 * Root meets files with the account's rights alone, and keeps the right to mount. idmapped is
 * the directory of idmap_mount(), or NULL. Call idmap_restore() whatever the result.
 */
int idmap_assume(const struct user_ids *account, const struct user_ids *writer,
                 const struct stat *idmapped);
/*
 * Root has its rights again, but for that to make devices. An overlay keeps its maker's rights, and
 * would copy up a device that the agent seems to own as one that the agent does own.
 */
int idmap_restore(void);

/* Gives a session's user namespace these ids, each as itself. */
int idmap_session(pid_t pid, const struct user_ids *writer, const struct user_ids *account,
                  const struct user_ids *earlier);
