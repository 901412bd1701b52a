/* Has root repeat in Docker's container what the mounter has put together. */
#pragma once

#include "container/container.h"

/*
 * Call it in a root directory that has only mounts, symlinks and the directories that lead to them.
 * files_fd is DOCKER_FILES.
 */
int transfer_root(const struct container_spec *spec, int files_fd, struct error *err);
