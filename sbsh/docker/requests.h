/* The life of one command's container, as requests to the Docker Engine. */
#pragma once

#include "container/container.h"
#include "wire/docker.h"

#define DOCKER_LABEL "sbsh.command"

struct docker {
	const char *id; /* The command's. */
	const char *socket;
	const char *stage;
	/* The rest is set by DOCKER_PLAN. */
	bool has_root; /* The monitor is root, and has sbsh-mounter make the mounts. */
	char *init_path;
	struct container_spec spec;
	char *image;   /* Its digest, which a rebuild does not change. */
	bool apparmor; /* Whether the container gets our profile. */
};

/* type is an enum docker_message. Returns the number to answer with, or a negative errno. */
int docker_handle(struct docker *docker, uint32_t type, struct reader *in, struct error *err);
