/* How sbshd starts sbsh-daemon. The arguments are the log's path, and the policy's if one was
 * given. */
#pragma once

#include "base/spawn.h"

#define DAEMON_SIGNALS ((const int[]){ SIGCHLD, SIGHUP, SIGINT, SIGTERM, 0 })

enum daemon_fd {
	DAEMON_LISTEN_FD = SPAWN_FIRST_FD,
	DAEMON_LOCK_FD,    /* Held so that there is one sbshd at a time. */
	DAEMON_ROOT_FD,    /* To sbsh-root: monitor/root.h. */
	DAEMON_APPROVE_FD, /* Listens for approvers. */
};
