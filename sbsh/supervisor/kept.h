/*
 * The supervisor's part in a container that a script keeps for its later commands. Each still has
 * its own id, line check, timeout and records. A command's `end` waits until the next one starts,
 * so whatever the jobs do lies between a `start` and an `end`.
 *
 * A sealed supervisor cannot see that the account, the policy or the hidden paths have changed. So
 * for each later command the client first asks a new supervisor, and passes its word on.
 */
#pragma once

#include "supervisor/job.h"

/* Call it before monitor_client_seal(), for a job that may serve a script. */
int kept_prepare(struct job *job, struct error *err);

/* For that new supervisor: answers MESSAGE_ADMIT, and runs nothing. */
void kept_admit(const struct job *job);

/* Takes the share of earlier commands off an outcome from the runner. */
void kept_deduct(const struct kept *kept, struct outcome *outcome);

/* These three return false for a message that is malformed or out of turn. */
bool kept_on_returned(struct job *job, const struct message *message);
bool kept_on_refused(struct job *job, const struct message *message);
bool kept_hear_client(struct job *job, const struct message *message);

/* Writes `end`, and makes the job that of the next command, which is then ready for its `start`. */
int kept_advance(struct job *job, struct error *err);
/* Records a next command that the container did not live to run. */
void kept_drop_next(struct job *job);
