/*
 * What a warden makes for one command: works_plan(), a note of that, works_start_proxy() if there
 * is a network, works_build(); then works_empty() and works_free().
 */
#pragma once

#include "container/docker/docker.h"
#include "supervisor/engine.h"
#include "session/session_handle.h"
#include "monitor/monitor_config.h"

struct works {
	const struct engine *engine;
	const struct order *order;
	int state_fd; /* The log's state directory. Borrowed. */
	char id[RECORD_ID_SIZE];
	struct cgroup cgroup;
	struct lease lease;
	struct docker docker;
	pid_t proxy_pid;
	int door_fd; /* To the proxy, until the container has it. */
	pid_t runner_pid;
};

/* What only a request can tell. */
struct occasion {
	const char *session;
	bool is_ahead; /* No command has come yet, and the container is to be parked. */
};

struct works works_new(const struct engine *engine, const struct order *order, int state_fd);
/* Chooses what the note is to name, and changes nothing. */
int works_plan(struct works *works, struct error *err);
/* Each returns the supervisor's socket to what it has started, or a negative errno. */
int works_start_proxy(struct works *works, struct error *err);
int works_build(struct works *works, const struct occasion *occasion, struct error *err);

void works_stop_proxy(struct works *works);
/* Init dies with the runner, and the rest of the container with init. */
void works_stop_runner(struct works *works);
/* Ends every process that was started for the command, and waits until they have gone. */
void works_empty(struct works *works);
void works_free(struct works *works);

/* For the backends: takes the layer for the ids that write to it, and works the limits out. */
int works_take_layer(struct works *works, const struct account *writer,
                     const struct occasion *occasion, struct limits *ret_limits, struct error *err);

int works_plan_docker(struct works *works, struct error *err);
int works_build_docker(struct works *works, const struct occasion *occasion, struct error *err);
