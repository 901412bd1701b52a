/* What Docker is asked to make, as JSON. Each result is new, or NULL if a path is not UTF-8. */
#pragma once

#include <jansson.h>

#include "docker/requests.h"

/* The body of the request to create the container. mounts is an array of those below. */
json_t *docker_config(const struct docker *docker, const char *cgroup_parent, json_t *mounts);

/* A file or directory of the host, read-only. */
json_t *docker_bind(const char *source, const char *target);
/* A read-only overlay of layers, "TOP:BOTTOM", as a volume that goes with the container. */
json_t *docker_overlay(const char *layers, const char *target);
