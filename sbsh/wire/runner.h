/*
 * How a monitor starts sbsh-runner. The arguments are "park" or "run", and then the directory of
 * each cgroup controller, or "" for none.
 */
#pragma once

#include <fcntl.h>

#include "base/spawn.h"

/* These keep a config as it was when the monitor took it. */
#define CONFIG_SEALS (F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SHRINK)

#define RUNNER_PARKS "park"
#define RUNNER_RUNS "run"

/* Those that do not apply are closed. */
enum runner_fd {
	RUNNER_SUPERVISOR_FD = SPAWN_FIRST_FD,
	RUNNER_CONFIG_FD,    /* container/runner_config.h */
	RUNNER_RULES_FD,     /* For init. If `ulimit -f` forbids it, MESSAGE_RULES follows. */
	RUNNER_INIT_FD,      /* The program sbsh-init. */
	RUNNER_WORKSPACE_FD, /* Where root has chosen a workspace that the account cannot reach. */
	RUNNER_PROXY_FD,
	RUNNER_LAYER_FD,
	RUNNER_ADOPTED_PIDFD, /* The init that Docker has started, and its channel. */
	RUNNER_ADOPTED_CHANNEL_FD,
	RUNNER_MEMORY_CGROUP_FD, /* To join, in the order of enum controller. */
	RUNNER_CPU_CGROUP_FD,
	RUNNER_PIDS_CGROUP_FD,
	RUNNER_FD_END,
};
