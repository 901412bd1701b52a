#include "policy/backend.h"

#include <stddef.h>

#include "base/contract.h"

const char *const backend_names[] = { "namespace", "docker", NULL };

const struct backend_traits backend_traits[BACKEND_COUNT] = {
	[BACKEND_NAMESPACE] = { .default_image = HOST_IMAGE,
	                        .image_is_on_host = true,
	                        .falls_back_to_rlimits = true },
	[BACKEND_DOCKER] = { .default_image = DOCKER_IMAGE,
	                     .cgroup_ends_with_init = true,
	                     .proxy_needs_root = true,
	                     .outlives_processes = true },
};
