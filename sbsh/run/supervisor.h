/*
 * The supervisor: one process for one command. It writes the records and owns the cgroup, and
 * under sbshd it is the only part that stays root. It reads nothing of the agent's but lengths.
 */
#pragma once

#include "run/job.h"

#define SUPERVISOR_NAME "sbsh-supervisor"
#define PARKING_NAME "sbsh-parking"

struct caller {
	const struct engine *engine;
	const char *user;
	const struct account *account; /* May be NULL with a refusal. */
	const char *refusal;           /* If set, the answer is status 125 and this reason. */
};

/* Call it first, in a process forked for the purpose. Only SIGTERM is heard then, by polling. */
void supervisor_detach(const char *name);

/* Each answers the client. A negative result means that note_sweep() has something to finish. */
int supervisor_run(const struct caller *caller, struct ticket *ticket);
/* For a job that parking_confirm() has let through. */
int supervisor_run_parked(struct job *job);

/* Finishes what supervisors that were killed have left undone. */
int supervisor_sweep(const struct engine *engine, struct error *err);
