/* The runner: the unprivileged process that owns one container and relays its streams. */
#pragma once

#include <sys/types.h>

#include "container/docker.h"
#include "run/engine.h"
#include "run/gateway.h"
#include "wire/channel.h"

struct runner_spec {
	const struct engine *engine;
	const struct account *account;
	const struct profile *profile;
	const struct cgroup *cgroup;
	int layer_fd; /* For the container. */
	const struct gateway *gateway;
	const struct strv *secret_env; /* NAME=value for each secret. */
	const struct docker *docker;
	const struct buf *forecast; /* Set if the container is to be parked. It may be empty. */
};

/* Fails for an account that no command may run as. */
int runner_check_account(const struct account *account, struct error *err);

/*
 * Forks it. It makes the container at once, and then waits for a request on the channel. Its
 * MESSAGE_ACCEPTED carries the working directory as a string.
 */
int runner_start(const struct runner_spec *spec, pid_t *ret_pid, struct channel *ret_channel,
                 struct error *err);
