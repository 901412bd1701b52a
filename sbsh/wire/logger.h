/*
 * The messages of a connection to sbsh-logger. Only the log's owner can connect. The owner binds
 * the connection with the first message, and may then hand it to a process that it trusts less.
 */
#pragma once

#include "base/spawn.h"

#define LOGGER_NAME "sbsh-logger" /* The program, and its user where root owns the log. */

/* What sbsh-logger is started with, besides the log's path as its argument. */
enum {
	LOGGER_FD_LISTENER = SPAWN_FIRST_FD,
	LOGGER_FD_CLIENTS,
	LOGGER_FD_HEAD,
	LOGGER_FD_LOG,
};

/* What a connection may do. logger/events.c has the events of each. */
enum logger_role {
	LOGGER_OWNER, /* Lists and stops commands. An idle connection keeps the logger running. */
	LOGGER_DAEMON,
	LOGGER_COMMAND,
	LOGGER_SESSION,
	LOGGER_LOGIN,
	LOGGER_ROLE_COUNT,
};

enum logger_message {
	/* struct logger_binding, with the log and any account's share file. No answer. */
	LOGGER_BIND = 400,
	/* max_commands, the supervisor's pid, the line's length and its start. Takes a slot. */
	LOGGER_ADMIT,
	/* A serial number, enum logger_flag, and the record. Gives a struct logger_receipt. */
	LOGGER_RECORD,
	LOGGER_LIST, /* An id or "". Gives the running command with the next higher id, if any. */
	/* An id. The logger sends this on, empty and unasked, to that command's supervisor. */
	LOGGER_STOP,
	LOGGER_ABANDON, /* An id, whose supervisor will not connect again. */

	/* The answers. */
	LOGGER_DONE,
	LOGGER_FAILED,  /* An errno and a text. */
	LOGGER_ROTATED, /* Nothing was written. A new connection brings the logger the new file. */
};

enum logger_flag {
	LOGGER_CAN_RECONNECT = 1,
	LOGGER_KEEP_SLOT = 2, /* With an `end` that a script's next command follows. */
};

#define LOGGER_USER_SIZE 256
#define LOGGER_LINE_SIZE 1024 /* Of a running command's line, as `sbshctl ps` shows it. */
