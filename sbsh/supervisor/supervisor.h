/*
 * The supervisor: one process for one command. It applies the policy, has its monitor make the
 * container, and hands the logger the records. Under sbshd it is not root.
 */
#pragma once

#include "supervisor/job.h"

#define SUPERVISOR_NAME "sbsh-supervisor"
#define PARKING_NAME "sbsh-parking"

struct caller {
	struct monitor_client *monitor;
	const char *user;
	const struct account *account; /* May be NULL with a refusal. */
	const char *refusal;           /* If set, the answer is status 125 and this reason. */
};

/* Each answers the client. */
void supervisor_run(const struct caller *caller, struct channel *client);
/* For a sealed job that is configured, and has no container. refusal may be NULL. */
void supervisor_run_configured(struct job *job, struct client_request *client_request,
                               const char *refusal);
/* For a job that parking_offer() has let through. */
void supervisor_run_parked(struct job *job);
