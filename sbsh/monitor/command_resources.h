/*
 * What a monitor makes for one container: resources_start_proxy() if there is a network, then
 * resources_start(), resources_stop() and resources_remove().
 */
#pragma once

#include "monitor/monitor.h"

struct command_resources resources_none(void);

/* Each returns the supervisor's socket to what it has started, or a negative errno. */
int resources_start_proxy(struct monitor *monitor, struct error *err);
/* Has the backend build what the runner needs, and starts the runner. */
int resources_start(struct monitor *monitor, struct error *err);

/* Returns when the processes have gone. */
void resources_stop(struct monitor *monitor, enum monitor_stop what);
int resources_remove(struct monitor *monitor, struct error *err);
