/* Tells a refused program's parent, and the command's caller, of the refusal. */
#pragma once

#include <sys/stat.h>

#include "base/strv.h"
#include "wire/channel.h"

struct notices {
	struct channel *runner;
	int error_fd;              /* The command's standard error. */
	struct stat output, error; /* The files behind the command's two outputs. */
	struct strv copied;        /* What the caller has been given a copy of. */
};

/* Takes over error_fd. */
void notices_open(struct notices *notices, struct channel *runner, int output_fd, int error_fd);

/* Shows the command's caller a line, unless the caller has had that line already. */
void notices_tell(struct notices *notices, const char *message);

/*
 * Ends a process that is stopped at its exec with STATUS_REFUSED, and has it write the message to
 * its own standard error first. The caller gets a copy unless that leads to the caller anyway.
 */
void notices_refuse(struct notices *notices, pid_t pid, const char *message);
