/* sbshd's socket, which only root and the group sbsh can reach. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

struct listener {
	int fd;
	int lock_fd;
	bool activated; /* The socket is systemd's. */
};

/* Takes the socket that systemd passed, or makes one. Fails if another sbshd is running. */
int listener_open(struct listener *ret_listener, struct error *err);
