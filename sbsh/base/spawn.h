/*
 * Starts one of the programs in libexec/sbsh/. It gets an empty environment, default signals, a
 * session of its own, / as its directory, /dev/null for 0, 1 and 2, and the listed descriptors.
 * Its main() calls spawn_begin() first.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"

#define SPAWN_FIRST_FD 3
#define SPAWN_FDS_MAX 16
#define SPAWN_PINS_MAX 12
#define CAPABILITY(number) (1U << (number))

struct user_ids {
	uid_t uid;
	gid_t gid;
	const gid_t *groups;
	size_t group_count;
};

struct spawn {
	char *const *argv;
	const char *program; /* Such as "sbsh-runner". NULL stands for argv[0]. */
	/* Only root changes user, and never to root. Any other caller's program runs as the caller.
	 */
	struct user_ids user;
	uint32_t capabilities; /* What root's program keeps, by CAPABILITY(). */
	const int *fds;        /* fds[i] becomes SPAWN_FIRST_FD + i, which a -1 leaves closed. */
	size_t fd_count;
	bool locks_memory;  /* Lifts RLIMIT_MEMLOCK, where that is allowed. */
	bool keeps_context; /* It keeps the environment, signals, session, directory, 0, 1 and 2. */
};

/*
 * Opens a program for good. It is then the one that is started, even after an upgrade has replaced
 * the file. Returns the descriptor, which stays open, or a negative errno.
 */
int spawn_pin(const char *name, struct error *err);

/* The SPAWN_PINS_MAX descriptors, of which the unused are 0, for fd_close_others(). */
const int *spawn_pinned_fds(void);

/* Returns the child's pid. A child that cannot exec says why and exits with STATUS_FAILED. */
pid_t spawn(const struct spawn *request, struct error *err);
/* The same for a program that outlives its caller, and is not waited for with the rest. */
int spawn_orphan(const struct spawn *request, struct error *err);
/* The same in this process. It returns only on failure, after which the process must exit. */
int spawn_exec(const struct spawn *request, struct error *err);

/* Kills and reaps the child, if *pid names one, and sets *pid to 0. */
void spawn_stop(pid_t *pid);

/*
 * Names the process, bars its user from tracing it, drops all capabilities but those given, and
 * marks the descriptors close-on-exec.
 */
int spawn_begin(const char *name, uint32_t capabilities, struct error *err);
