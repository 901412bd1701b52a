/* Commands without sbshd: the client forks each one's supervisor itself. */
#pragma once

#include "client/client.h"
#include "supervisor/engine.h"

struct launch {
	const struct engine *engine;
	const struct account *account;
};

/* For a struct client, with a struct launch as the context. */
int local_connect(const void *context, struct error *err);

/* Runs a line that reads nothing and writes to out_fd, and returns its status. */
int local_call_into(const struct client *client, const char *line, int out_fd);
