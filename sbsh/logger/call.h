/* One request to the logger, and the handlers that requests.c finds in other files. */
#pragma once

#include "logger/logger.h"

struct call {
	struct logger *logger;
	struct client *client;
	struct reader in;
	struct fd_list fds;
};

/* Each returns a negative errno if the connection is to be closed. */
int grants_on_consult(struct call *call);
int approvers_on_narrow(struct call *call);
int approvers_on_list(struct call *call);
int approvers_on_decide(struct call *call);
int notify_on_next(struct call *call);
