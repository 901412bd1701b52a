/*
 * One command as its supervisor sees it: job_init(), job_resolve() and job_configure(), which all
 * come before monitor_client_seal(); job_start(), which may come before the command does; then
 * job_oversee() and job_conclude(), or job_abandon(); and job_free().
 */
#pragma once

#include "container/hide/hide.h"
#include "supervisor/approvals.h"
#include "supervisor/background.h"
#include "supervisor/client_request.h"
#include "supervisor/proxy_client.h"
#include "supervisor/session_client.h"

/* For a script's container that outlives a command: supervisor/kept.h. */
struct kept {
	uint64_t returned_at;       /* 0 while the line runs. */
	struct client_request next; /* Its client is set while init checks the line. */
	bool is_admitted;
	const char *stale;           /* Why the container can take no further command, or NULL. */
	struct strv git_credentials; /* From kept_prepare(). */
	bool memory_was_blamed;
	/* What earlier commands have used. The runner counts from the container's start. */
	uint64_t cpu_us;
	uint64_t not_captured;
};

struct job {
	const struct engine *engine;
	struct monitor_client *monitor;
	const struct account *account;
	const char *user;

	struct client_request *client_request;
	char *session;
	char *workspace;         /* Canonical. Only set where `writes` is. */
	bool is_ahead;           /* It was made before its command came. */
	struct buf expected_env; /* The runner's, which only another runner reads. */

	struct logger_client logger;
	struct profile *profile;
	int rules_fd;     /* From rules_cache_resolve(), until the monitor has it. */
	bool sends_rules; /* There is no such file, so the runner gets them as a message. */
	struct hide_spec hide;
	bool has_resources;   /* The monitor has something to remove. */
	struct cgroup cgroup; /* Only to be read. */
	struct session_client session_client;
	struct channel runner;
	struct keyring keyring;
	struct proxy_client proxy_client;
	struct kept kept;
	struct background background;
	struct approvals approvals;

	uint64_t started_at; /* 0 until `start` is written. */
	uint64_t exec_bytes;
	uint64_t execs_not_recorded;

	/* How it ended. The first cause stands. */
	bool has_ending;
	bool was_refused;
	struct outcome outcome;
	char *reason;  /* For the record; may be NULL. */
	char *message; /* For the caller; may be NULL. */
};

void job_init(struct job *job, struct monitor_client *monitor, const struct account *account,
              const char *user);
/* Works out the profile, and searches for the paths that it hides. */
int job_resolve(struct job *job, struct error *err);
/* Reads the secrets and all else that takes rights, and tells the monitor what may be made. */
int job_configure(struct job *job, struct error *err);
/* In its place, or after its failure: tells the monitor only whose refusal is to be recorded. */
void job_configure_refusal(struct job *job);
/* Starts the proxy, the container and the runner. */
int job_start(struct job *job, struct error *err);
/* Counts the command among the account's `max_commands`, and lists it for `sbshctl ps`. */
int job_take_slot(struct job *job, const char *line, struct error *err);
/* After job_abandon(): makes it ready for another job_start() with the same config. */
void job_renew(struct job *job);
const struct backend_traits *job_backend(const struct job *job);
void job_free(struct job *job);

/* Sets how the job ends, unless that is known already. reason may be NULL. */
void job_end(struct job *job, enum ending ending, uint32_t status, const char *reason);
void job_overrule(struct job *job, enum ending ending, uint32_t status, const char *reason);

/* Init dies with the runner, and the rest of the container with init. */
void job_stop_runner(struct job *job);

/* Serves the client and the runner until the runner has gone, or only init is left. */
void job_oversee(struct job *job);

/* Sets how the job ends if a process was killed at the memory limit. */
void job_blame_memory(struct job *job);
/* flags are enum logger_flag. */
int job_write_end(struct job *job, unsigned flags, struct error *err);

/* Gives the caller its status and sbsh's lines. */
void job_answer(struct job *job);
/* Writes `end` or `refuse`, cleans up, and answers. */
void job_conclude(struct job *job);
/* Cleans up after a job that never had a command, and so has no record and no caller. */
int job_abandon(struct job *job);
