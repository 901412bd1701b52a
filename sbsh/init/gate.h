/* The gate: traces every process of the command, and judges each exec before it takes effect. */
#pragma once

#include "init/notice.h"
#include "init/tasks.h"
#include "wire/channel.h"

struct gate {
	struct ruleset *rules;
	struct channel *reports;
	struct notices notices;
	pid_t bash; /* Until its own exec, which needs no rule, has passed. */
	struct tasks tasks;
	size_t held; /* How many tasks are. */
};

/* Starts tracing a child of this process, and all that will descend from it. */
int gate_attach(pid_t pid, struct error *err);

/* Takes whatever waitpid() has said of a process. Fails if a record cannot be sent. */
int gate_handle(struct gate *gate, pid_t pid, int wait_status);
