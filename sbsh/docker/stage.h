/*
 * Without root nothing can be mounted into a container that Docker has made. So sbsh's files and
 * the layers of the views are laid out in the stage, and the engine mounts them.
 */
#pragma once

#include <jansson.h>

#include "container/container.h"

/* Adds the mounts to the array. */
int docker_stage_fill(const char *stage, const struct container_spec *spec, json_t *mounts,
                      struct error *err);
/*
 * These do nothing unless the stage exists and is this user's. Without the socket, the engine fails
 * any request to make the container that it has yet to begin.
 */
void docker_stage_remove_socket(const char *stage);
int docker_stage_remove(const char *stage, struct error *err);
