/* sbsh's own files in a Docker container, which cover the image's. */
#pragma once

#include "container/container.h"

/* Where they are made, below the stage. */
#define DOCKER_FILES "files"

/*
 * Makes them below the working directory, which is the stage, and enters DOCKER_FILES. Lists the
 * absolute paths at which they are to be mounted. With a proxy, call it in the container's network.
 */
int docker_files_make(const struct container_spec *spec, struct strv *paths, struct error *err);
