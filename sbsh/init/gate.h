/* The gate: traces every process of the command, and judges each exec before it takes effect. */
#pragma once

#include "init/notice.h"
#include "init/tasks.h"
#include "wire/approval.h"

struct gate {
	struct ruleset *rules;
	struct channel *reports;
	struct notices notices;
	bool is_on; /* Else it only hears of deaths, for the records. */
	pid_t bash; /* Until its own exec, which needs no rule, has passed. */
	struct tasks tasks;
	size_t held;                     /* How many tasks are. */
	struct approval_queue approvals; /* Each owner is a task, or the gate itself for a line. */
	uint64_t next_signal_check;
};

/* Starts tracing a child of this process, and all that will descend from it. */
int gate_attach(pid_t pid, struct error *err);

/* Takes whatever waitpid() has said of a process. Fails if a record cannot be sent. */
int gate_handle(struct gate *gate, pid_t pid, int wait_status);

/* Lets an exec go on, or refuses it, as the supervisor's reply says. */
int gate_hear(struct gate *gate, struct task *task, const struct approval_reply *reply);
/* Ends the wait of a task that is stopped at its exec, with a refusal that it need not print. */
int gate_give_up(struct gate *gate, struct task *task);
