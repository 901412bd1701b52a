/* The commands under way, as the log's logger knows them. */
#pragma once

#include "audit/logger_client.h"

struct running_command {
	char id[RECORD_ID_SIZE];
	char user[LOGGER_USER_SIZE];
	uint32_t pid;        /* The supervisor's. */
	uint64_t started_us; /* Since the epoch. */
	uint64_t line_len;
	char line[LOGGER_LINE_SIZE]; /* Its start. */
};

struct running_commands {
	struct running_command *entries; /* Oldest first. */
	size_t len;
};

/* Call running_commands_free() whatever the result. */
int running_commands_read(struct running_commands *commands, const char *log_path,
                          struct error *err);
void running_commands_free(struct running_commands *commands);

#define auto_running_commands __attribute__((cleanup(running_commands_free)))

/* Has the logger tell a command's supervisor to stop. It does not wait for the end. */
int running_command_stop(const char *log_path, const char *id, struct error *err);
