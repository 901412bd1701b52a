/* Serves a connection to the socket for approvers, in a child of sbsh-daemon. */
#pragma once

#include "supervisor/monitor_client.h"

/* Hands the caller a connection to the logger that can only approve, if the policy allows that. */
void approver_admit(const struct engine *engine, uid_t uid, struct channel *client);
