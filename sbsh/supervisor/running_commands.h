/*
 * The commands under way, read from their notes. A supervisor holds a POSIX lock on its note as
 * well. Unlike flock(), that names its holder, passes to no child, and is never taken by a sweep.
 */
#pragma once

#include "audit/record.h"
#include "base/error.h"

/* Stored in the note as it is. */
struct command_label {
	uint64_t started_us; /* Since the epoch. */
	uint64_t line_len;
	char user[256];
	char line[1024]; /* Its start. */
};

struct running_command {
	char id[RECORD_ID_SIZE];
	char note[RECORD_ID_SIZE]; /* The id of the container's first command. */
	pid_t pid; /* The supervisor's; not positive if that is in another PID namespace. */
	struct command_label label;
};

struct running_commands {
	int dir_fd;
	struct running_command *entries; /* Oldest first. */
	size_t len;
};

/* For the supervisor. A command that cannot be listed still runs. */
void running_commands_join(int state_file_fd, const char *user, const char *line);

/* Call running_commands_free() whatever the result. */
int running_commands_read(struct running_commands *running_commands, const char *log_path,
                          struct error *err);
void running_commands_free(struct running_commands *running_commands);

/* Tells a supervisor to stop. Returns its pidfd, -ESRCH if it has ended, or another errno. */
int running_commands_stop(const struct running_commands *running_commands,
                          const struct running_command *entry);

#define auto_running_commands __attribute__((cleanup(running_commands_free)))
