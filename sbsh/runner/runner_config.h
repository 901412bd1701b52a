/* All that a container is made from, as a supervisor hands it to whoever makes one. */
#pragma once

#include "container/container.h"

struct runner_config {
	/* Its rules stay packed, and of its network it has only the rules. */
	struct profile profile;
	struct bytes rules;
	const char *help;
	struct hide_spec hide;
	bool has_secrets;               /* MESSAGE_SECRETS follows, which skips the monitor. */
	bool wants_expected_env;        /* There is an sbshd to park the next container. */
	struct bytes expected_env;      /* For this one, should it be parked. It may be empty. */
	struct ruleset_options options; /* Where an unpacked profile keeps them. */
};

void runner_config_pack(const struct runner_config *runner_config, struct buf *out);
/* It borrows from packed, and must not be moved. Call runner_config_free() whatever the result. */
int runner_config_unpack(struct bytes packed, struct runner_config *ret_config, struct error *err);
void runner_config_free(struct runner_config *runner_config);

#define auto_runner_config __attribute__((cleanup(runner_config_free)))

/* Leaves the workspace and the cgroup unset, and every descriptor -1. */
struct container_spec runner_config_container(const struct runner_config *runner_config,
                                              const struct account *account);
