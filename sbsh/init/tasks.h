/* What the gate knows of each thread that it traces. */
#pragma once

#include <sys/types.h>

#include "verdict/exec.h"

struct task {
	struct task *next;
	pid_t pid;
	pid_t parent;
	const struct lineage *lineage;
	struct exec_verdict
		*awaited;           /* While it is stopped at an exec that a person may approve. */
	struct buf approved_script; /* Packed, until its `env` has started the interpreter. */
	bool reported;              /* The task's exec was recorded, so its exit must be too. */
	bool is_wanted;             /* By a debugger, so init releases the task at its next stop. */
	uint64_t debugger_request;  /* The notification that waits for the release. */
	bool held; /* Stopped at birth until its parent's event says whose child it is. */
};

#define TASK_BUCKETS 1024

/* Starts zeroed. */
struct tasks {
	struct task *buckets[TASK_BUCKETS];
};

struct task *tasks_find(struct tasks *tasks, pid_t pid);
/* Finds the task, or adds it. */
NEVER_NULL struct task *tasks_get(struct tasks *tasks, pid_t pid);
void tasks_remove(struct tasks *tasks, pid_t pid);
/* The task after previous, which is NULL to begin with; NULL at the end. */
struct task *tasks_next(struct tasks *tasks, const struct task *previous);
