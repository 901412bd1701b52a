/*
 * The commands under way, read from their notes. A supervisor holds a POSIX lock on its note as
 * well. Unlike flock(), that names its holder, passes to no child, and is never taken by a sweep.
 */
#pragma once

#include "audit/record.h"
#include "base/error.h"

/* Stored in the note as it is. */
struct roster_label {
	uint64_t started_us; /* Since the epoch. */
	uint64_t line_len;
	char user[256];
	char line[1024]; /* Its start. */
};

struct roster_entry {
	char id[RECORD_ID_SIZE];
	char note[RECORD_ID_SIZE]; /* The id of the container's first command. */
	pid_t pid; /* The supervisor's; not positive if that is in another PID namespace. */
	struct roster_label label;
};

struct roster {
	int dir_fd;
	struct roster_entry *entries; /* Oldest first. */
	size_t len;
};

/* For the supervisor. A command that cannot be listed still runs. */
void roster_join(int note_fd, const char *user, const char *line);

/* Call roster_free() whatever the result. */
int roster_read(struct roster *roster, const char *log_path, struct error *err);
void roster_free(struct roster *roster);

/* Tells a supervisor to stop. Returns its pidfd, -ESRCH if it has ended, or another errno. */
int roster_stop(const struct roster *roster, const struct roster_entry *entry);

#define auto_roster __attribute__((cleanup(roster_free)))
