/* The container's file tree. */
#pragma once

#include "container/container.h"

/*
 * Builds the tree, makes it the root, lets go of the host's, and enters the workspace. Call it in
 * new user, mount and PID namespaces, from the workspace.
 */
int root_enter(const struct container_spec *spec, struct error *err);
