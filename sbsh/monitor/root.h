/* sbsh-root: the process that stays root, and forks a monitor (monitor.h) for each supervisor. */
#pragma once

#include "monitor/listener.h"
#include "monitor/monitor.h"

/* Forks sbsh-root, and returns the socket on which it takes enum root_message. */
int root_start(const struct monitor_host *host, struct listener *listener, struct error *err);

/* say() for sbshd, which shows only printable ASCII and so needs no decoder. */
void root_say(const struct error *err);
