/* Copies between two TCP connections, and passes on a half-close or a reset. */
#pragma once

#include <poll.h>
#include <stdbool.h>

struct bridge;

/* Takes over both non-blocking sockets. The second may still be connecting. */
struct bridge *bridge_new(int client_fd, int server_fd);
void bridge_list_sources(const struct bridge *bridge, struct pollfd fds[2]);
/* Call it when either source has an event. Returns false once it has freed the bridge. */
bool bridge_advance(struct bridge *bridge);

/* Closes the socket so that its peer gets a reset. */
void connection_reset(int fd);
