/* What the mounter has root do: wire/docker.h. Each function returns a negative errno on failure.
 */
#pragma once

#include "wire/channel.h"
#include "wire/docker.h"

extern struct channel monitor;

/* body may be NULL, and fd -1. Returns the answer's descriptor if it has one, else 0. */
int monitor_ask(enum mounter_message type, const struct buf *body, int fd);
