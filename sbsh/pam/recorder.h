/*
 * The module's records are written by the program sbsh-record, so that the login service loads no
 * library for them, and survives whatever happens to the writer.
 */
#pragma once

#include <security/pam_modules.h>
#include <stdbool.h>

/* The program's arguments. An empty one stands for none. */
enum record_argument {
	ARGUMENT_LOG = 1,
	ARGUMENT_EVENT,
	ARGUMENT_ID,
	ARGUMENT_USER,
	ARGUMENT_SERVICE,
	ARGUMENT_REMOTE,
	ARGUMENT_CALLER,
	ARGUMENT_TTY,
	ARGUMENT_REASON, /* Why the login was refused. */
	ARGUMENT_COUNT,
};

/* Runs argv[0] and waits a few seconds at most. Reports a failure to syslog, and is false. */
bool recorder_run(pam_handle_t *pam, const char *const argv[ARGUMENT_COUNT + 1]);
