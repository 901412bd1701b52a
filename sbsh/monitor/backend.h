/* What a monitor does differently for each backend. policy/backend.h has their properties. */
#pragma once

#include "monitor/monitor.h"

struct backend_ops {
	/* Chooses the names of what build() will make, and changes nothing. */
	int (*plan)(struct monitor *monitor, const char *account_cgroup, struct error *err);
	/* Makes all that the runner is to be handed. workspace_fd may be -1. */
	int (*build)(struct monitor *monitor, int workspace_fd, struct error *err);
	/* Answers a MONITOR_CHECK_ request. NULL where the supervisor can see for itself. */
	bool (*check)(struct monitor *monitor, enum monitor_message question);
	/* Ends what does not end with the runner. May be NULL. */
	void (*stop)(struct monitor *monitor);
};

extern const struct backend_ops backend_ops[BACKEND_COUNT];
