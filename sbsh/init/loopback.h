/* Init's part in the session's loopback: wire/loopback.h. All do nothing without a connection. */
#pragma once

#include "wire/channel.h"

struct loopback {
	struct channel hub;
	unsigned syncs_unanswered;
};

/* Call it when the connection is readable. */
void loopback_serve(struct loopback *loopback);
/* Returns once this container has a mirror of each port that the session's others listen on. */
void loopback_sync(struct loopback *loopback);
