/* The backends, and how they differ. monitor/backend.h has their operations. */
#pragma once

#include <stdbool.h>

enum backend {
	BACKEND_NAMESPACE,
	BACKEND_DOCKER,
	BACKEND_COUNT,
};

struct backend_traits {
	const char *default_image;
	/* The image is the host or an imported one, so its files can be examined beforehand. */
	bool image_is_on_host;
	bool falls_back_to_rlimits; /* Where there is no cgroup for a limit. */
	bool cgroup_ends_with_init; /* The monitor must then be asked about the memory limit. */
	bool proxy_needs_root;
	bool outlives_processes; /* An empty container stays until it is removed. */
};

/* Both by enum backend. The names end with NULL. */
extern const char *const backend_names[];
extern const struct backend_traits backend_traits[BACKEND_COUNT];
