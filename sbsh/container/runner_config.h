/* All that a container is made from, in a sealed memfd. A supervisor writes it before it reads
 * anything of the agent's, and root passes it on unread. */
#pragma once

#include "container/container.h"

/* What can change under a session's running commands. */
struct session_limits {
	uint64_t size;
	uint64_t keep_for_ms;   /* 0 is for ever. */
	uint64_t account_bytes; /* For all of the account's sessions together; 0 for no limit. */
};

/* Only set where `writes` is. */
struct session_config {
	const char *workspace;    /* Canonical. */
	struct bytes fingerprint; /* Of the host. The overlays last as long as it is the same. */
	struct session_limits limits;
	uint64_t max_sessions;
	const char *owner_home; /* Of the workspace's owner, for git's ignore rules. May be "". */
	bool saves_work;
	bool holds_secret; /* The command has a secret's real value. */
};

struct runner_config {
	struct account account; /* Without its shell. */
	/* Without its ruleset. Of its network it has only the rules. */
	struct profile profile;
	const char *help;
	struct hide_spec hide;
	struct session_config session;
	bool is_ahead;             /* The container is to be parked. */
	bool keeps_view;           /* MESSAGE_VIEW comes first, with a container's kept_view_fd. */
	bool has_secrets;          /* MESSAGE_SECRETS follows, which skips the monitor. */
	bool wants_expected_env;   /* There is an sbshd to park the next container. */
	struct bytes expected_env; /* For this one, should it be parked. It may be empty. */
	struct ruleset_options options; /* Where an unpacked profile keeps them. */
	struct buf packed;              /* What a loaded config borrows from. */
};

/* Returns the memfd, or a negative errno. */
int runner_config_store(const struct runner_config *runner_config, struct error *err);
/* The result must not be moved. Call runner_config_free() whatever happens. */
int runner_config_load(int fd, struct runner_config *ret_config, struct error *err);
void runner_config_free(struct runner_config *runner_config);

/* Leaves the workspace and the cgroup unset, and every descriptor -1. */
struct container_spec runner_config_container(const struct runner_config *runner_config);
