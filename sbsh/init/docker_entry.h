/* What init does for itself in a container that Docker made, which hands over no descriptor. */
#pragma once

#include "base/error.h"
#include "wire/channel.h"

/*
 * Fetches the channel from the socket, waits until the container is finished, checks it, and
 * enters the workspace.
 */
int docker_entry(const char *socket_path, struct channel *ret_runner, struct error *err);
