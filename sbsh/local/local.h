/* Commands without sbshd: the client forks each command's supervisor, which is its own monitor. */
#pragma once

#include "client/client.h"
#include "supervisor/engine.h"

struct launch {
	const struct engine *engine;
	const struct account *account;
};

/* Sets all but the policy. Call it before forking, and engine_close() whatever the result. */
int engine_open(const char *log_path, struct engine *ret_engine, struct error *err);
void engine_close(struct engine *engine);

/* For a struct client, with a struct launch as the context. */
int local_connect(const void *context, struct error *err);
