/*
 * A cgroup for one command, beneath our own, on cgroup v1, v2 or a mix: cgroup_home_find() once,
 * then cgroup_plan(), cgroup_create(), cgroup_join() in the container, and cgroup_remove().
 *
 * Its parent is the account's cgroup, which has the limits on memory and processors for all of the
 * account's commands together. The first command makes that, and the last removes it.
 */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "policy/profile.h"

#define CGROUP_ROOT "/sys/fs/cgroup"
#define CPU_PERIOD_US 100000

enum controller {
	CONTROLLER_MEMORY,
	CONTROLLER_CPU,
	CONTROLLER_PIDS,
	CONTROLLER_COUNT,
};

extern const char *const controller_names[CONTROLLER_COUNT];

struct cgroup_dir {
	char *path; /* NULL where there is none to use. Controllers may share one. */
	bool v2;
};

/* Where commands' cgroups are made. */
struct cgroup_home {
	struct cgroup_dir dirs[CONTROLLER_COUNT];
};

struct cgroup {
	struct cgroup_dir dirs[CONTROLLER_COUNT];
	int join_fds[CONTROLLER_COUNT]; /* -1 where there is nothing further to join. */
};

/* Call it before forking: on v2 it may move this process into a leaf of its cgroup. */
void cgroup_home_find(struct cgroup_home *ret_home);
/* On v2, files that outlast a command's cgroup answer to the limit on swap of the one above. */
void cgroup_home_forbid_swap(const struct cgroup_home *home);
void cgroup_home_free(struct cgroup_home *home);
/* Where any process would have this controller. The caller frees the path. */
struct cgroup_dir cgroup_of_process(pid_t pid, enum controller controller);

/*
 * The name of an account's cgroup, which the caller frees. Other limits give another name, so a
 * reload of the policy leaves running commands the limits that they began with.
 */
char *cgroup_account_name(uid_t uid, const struct limits *limits);
/* The limits of an account's cgroup, given the policy's. */
struct limits cgroup_account_limits(const struct limits *limits);
/* cpu_shares as cgroup v2 has it. */
uint64_t cgroup_cpu_weight(const struct limits *limits);

/* A cgroup without any directory. */
struct cgroup cgroup_none(void);
/* Chooses the paths and changes nothing, so that they can be listed for clean-up before they exist.
 */
void cgroup_plan(const struct cgroup_home *home, const char *account_name, const char *id,
                 struct cgroup *ret_cgroup);
/*
 * Fails for a limit that was asked for and cannot be set; for a default it drops the path. account
 * is from cgroup_account_limits().
 */
int cgroup_create(struct cgroup *cgroup, const struct limits *limits, const struct limits *account,
                  struct error *err);
/*
 * In its place: finds the cgroup that Docker gave a process, which is only to be read. If its
 * parent is an account's cgroup, that gets the limits in account.
 */
int cgroup_borrow(pid_t pid, const struct limits *limits, const struct limits *account,
                  struct cgroup *cgroup, struct error *err);
/* Moves the calling process, which has one thread, with the rights of the creator. */
int cgroup_join(const struct cgroup *cgroup, struct error *err);
void cgroup_free(struct cgroup *cgroup);

/* Whether the kernel ended a process for reaching the memory limit. */
bool cgroup_ran_out_of_memory(const struct cgroup *cgroup);
/* In bytes; 0 if it is not known. */
uint64_t cgroup_peak_memory(const struct cgroup *cgroup);

/* Makes one directory of a command's cgroup, and the account's if that is missing. */
int cgroup_make_dir(const char *path);
/* Removes it, waiting a moment for its last processes to go, and the account's if that is empty. */
int cgroup_remove(const char *path);
