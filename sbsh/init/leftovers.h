/* What a line has left in the kernel, which bash cannot print: descriptors, limits, processes. */
#pragma once

#include <stdint.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "wire/messages.h"

/* How things stood when bash started. */
struct baseline {
	struct stat streams[STREAM_COUNT];
	struct stat script; /* Zeroed if bash reads none. */
	struct statvfs tmp;
};

struct leftovers {
	/* Bash text that does the same to another container's bash. */
	struct buf limits;
	struct buf redirections;

	bool has_open_files; /* The redirections are incomplete. */
	bool has_processes;
	bool is_in_removed_directory;
	bool has_written; /* To /tmp, or to a workspace that shares its tmpfs. */
	uint64_t cpu_us;  /* Of bash, and of the children that it has waited for. */
};

/* The last pipes that `exec > >(FILTER)` has made standard output and error. Zeroed for none. */
struct filters {
	struct stat pipes[STREAM_COUNT];
};

void filters_find(const struct baseline *baseline, pid_t bash, struct filters *filters);
/* Whether a filter has reached the end of its input, or soon will, and has yet to exit. */
bool filters_are_finishing(const struct filters *filters);

/* script_fd may be -1. */
void baseline_take(const int streams[STREAM_COUNT], int script_fd, struct baseline *ret_baseline);

/* Looks at a bash that is waiting for its subshell waiter. */
void leftovers_find(const struct baseline *baseline, pid_t bash, pid_t waiter,
                    struct leftovers *ret_leftovers);
void leftovers_free(struct leftovers *leftovers);
