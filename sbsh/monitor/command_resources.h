/*
 * What a monitor makes for one command: resources_plan(), a note of that, resources_start_proxy()
 * if there is a network, resources_build(); then resources_empty() and resources_free().
 */
#pragma once

#include "audit/id.h"
#include "monitor/docker.h"
#include "monitor/monitor_config.h"
#include "monitor/session.h"
#include "supervisor/engine.h"

struct command_resources {
	const struct engine *engine;
	const struct monitor_config *config;
	int state_fd; /* The log's state directory. Borrowed. */
	char id[RECORD_ID_SIZE];
	struct cgroup cgroup;
	struct session_grant session;
	struct docker docker;
	pid_t proxy_pid;
	int proxy_fd; /* To the proxy, until the container has it. */
	pid_t runner_pid;
};

/* What only a request can tell. */
struct build_request {
	const char *session;
	const char *session_dir;
	bool is_ahead; /* No command has come yet, and the container is to be parked. */
};

struct command_resources resources_new(const struct engine *engine,
                                       const struct monitor_config *config, int state_fd);
/* Chooses what the note is to name, and changes nothing. */
int resources_plan(struct command_resources *resources, struct error *err);
/* Each returns the supervisor's socket to what it has started, or a negative errno. */
int resources_start_proxy(struct command_resources *resources, struct error *err);
int resources_start_runner(struct command_resources *resources, bool parks, struct error *err);
int resources_build(struct command_resources *resources, const struct build_request *build_request,
                    struct error *err);

void resources_stop_proxy(struct command_resources *resources);
/* Init dies with the runner, and the rest of the container with init. */
void resources_stop_runner(struct command_resources *resources);
/* Ends every process that was started for the command, and waits until they have gone. */
void resources_empty(struct command_resources *resources);
void resources_free(struct command_resources *resources);

/* For the backends: takes the layer for the ids that write to it, and works the limits out. */
int resources_take_layer(struct command_resources *resources, const struct account *writer,
                         const struct build_request *build_request, struct limits *ret_limits,
                         struct error *err);
