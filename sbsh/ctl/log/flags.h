/* The arguments of the commands that read a log or its notes. */
#pragma once

#include "base/error.h"
#include "base/strv.h"

struct log_flags {
	char *log; /* From --log, or the caller's own. */
	bool names_log;
	const char *user;
	const char *host;
	const char *chain;
	const char *id;
	const char *since;
	const char *until;
	const char *key;
	const char *session;
	const char *called;
	const char *config;
	const char *speed;
	bool html;
	bool asciicast;
	bool refused;
	bool follow;
	bool json;
	bool syslog;
	struct strv against;
	struct strv operands;
};

struct log_command {
	const char *usage;
	const char *flags; /* Those that it takes, as in " user json ". */
	/* Returns the exit status, or a negative errno with err set. */
	int (*run)(struct log_flags *flags, struct error *err);
};

int log_command_main(const struct log_command *command, int argc, char **argv);

/* Moves a first operand that looks like the start of an id, and names no file, to flags->id. */
void log_flags_take_id(struct log_flags *flags);
/* The operands in order of age, or else the log with its rotated files. */
int log_flags_files(const struct log_flags *flags, struct strv *paths, struct error *err);
