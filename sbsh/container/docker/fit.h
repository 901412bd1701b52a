/*
 * With root: finishes a container that Docker has started, while init waits. The views and sbsh's
 * files are mounted straight into it, so they never show on the host and go when it does.
 */
#pragma once

#include "container/docker/docker.h"

/* Does it in a child process, and waits. root_enters is as in struct engine. Without root, the
 * engine has mounted all there is. */
int docker_fit(const struct docker *docker, const struct container_spec *spec, bool root_enters,
               struct error *err);
