/* The arguments of the commands that act on sessions. */
#pragma once

#include "sessions/control.h"

struct session_flags {
	const char *user;
	const char *session;
	const char *dir;
	const char *log;
	const char *config;
	bool json;
	bool stat;
	bool markers;
};

struct session_command {
	const char *usage;
	const char *flags; /* Those that it takes, divided by spaces. */
	/* Returns the exit status, or a negative errno with err set. */
	int (*run)(const struct session_flags *flags, struct error *err);
};

int session_command_main(const struct session_command *command, int argc, char **argv);

/* Lists the account's sessions, or without --user the caller's own. */
int session_flags_list(const struct session_flags *flags, struct session_list *list,
                       struct error *err);
