/*
 * The stage: a private directory of the host for what one container's mounts are made of. A caller
 * without root cannot mount, so it lays everything out here and has the engine mount it.
 */
#pragma once

#include <jansson.h>

#include "container/docker/docker.h"
#include "container/views.h"

int docker_stage_make(const char *stage, struct error *err);
/* Fine if there is none. */
int docker_stage_remove(const char *stage, struct error *err);

/*
 * Makes sbsh's own files for the container in a new directory of the stage, which becomes the
 * working directory, and lists the absolute paths inside at which they are to be mounted.
 * With a door, call it in the container's network namespace.
 */
int docker_stage_furnish(const char *stage, const struct container_spec *spec, struct strv *paths,
                         struct error *err);

/* Without root: lays out those files and the views, and adds their mounts to the array. */
int docker_stage_fill(const char *stage, const struct container_spec *spec, json_t *mounts,
                      struct error *err);
/* Without root: fails if the container that has started cannot read its workspace. */
int docker_stage_check(const struct docker *docker, const struct container_spec *spec,
                       struct error *err);
