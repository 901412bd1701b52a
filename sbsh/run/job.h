/* One command as its supervisor sees it. Shared by supervisor.c, oversee.c and conclude.c. */
#pragma once

#include "audit/log.h"
#include "container/docker.h"
#include "run/engine.h"
#include "run/gateway.h"
#include "run/lease.h"
#include "wire/messages.h"

struct job {
	const struct engine *engine;
	const struct account *account;
	const char *user;
	char id[RECORD_ID_SIZE];

	struct channel *client;
	struct buf request_bytes;
	struct request request; /* Borrows from request_bytes. */
	struct fd_list streams;

	struct audit_log *log;
	struct profile *profile;
	int place_fd;
	int note_fd;
	struct cgroup cgroup;
	struct lease lease;
	struct docker docker;
	pid_t runner_pid;
	struct channel runner;
	struct keyring keyring;
	struct gateway gateway;

	uint64_t started_at; /* 0 until `start` is written. */
	uint64_t exec_bytes;
	uint64_t execs_not_recorded;

	/* How it ended. The first cause stands. */
	bool has_ending;
	struct outcome outcome;
	char *reason;  /* For the record; may be NULL. */
	char *message; /* For the caller; may be NULL. */
};

/* Sets how the job ends, unless that is known already. reason may be NULL. */
void job_end(struct job *job, enum ending ending, uint32_t status, const char *reason);
void job_overrule(struct job *job, enum ending ending, uint32_t status, const char *reason);

/* Chooses what the note is to name, and changes nothing. */
int job_plan_container(struct job *job, struct error *err);
/* Takes the layer, and makes the cgroup or has Docker start the container. */
int job_prepare_container(struct job *job, struct error *err);
bool job_ran_out_of_memory(const struct job *job);

/* Serves the client and the runner until the runner has gone. */
void job_oversee(struct job *job);

/* Writes `end` or `refuse`, cleans up, and answers. Fails if it leaves work for a sweep. */
int job_conclude(struct job *job);
