/*
 * The supervisor: one process for one command. It writes the records and owns the cgroup, and
 * under sbshd it is the only part that stays root. It reads nothing of the agent's but lengths.
 */
#pragma once

#include "run/engine.h"
#include "wire/channel.h"

/*
 * Call one of these in a process forked for the purpose. Each takes one request from the client
 * and answers it. A negative result means that note_sweep() has something to finish.
 */
int supervisor_run(const struct engine *engine, const struct account *account,
                   struct channel *client);
/* Answers with status 125 and the reason. */
int supervisor_refuse(const struct engine *engine, const char *user, const char *reason,
                      struct channel *client);

/* Finishes what supervisors that were killed have left undone. */
int supervisor_sweep(const struct engine *engine, struct error *err);
