/* Init's wait for the supervisor's word on what the rules have refused. */
#pragma once

#include "init/gate.h"

/* Takes an APPROVAL_REPLY for an exec. */
int approval_hear(struct gate *gate, const struct message *message);

/* When approval_check_signals() is due; NO_DEADLINE while no exec waits. */
uint64_t approval_deadline(const struct gate *gate);
/* A stopped task takes no signal. This lets go of each task that a pending signal would end. */
int approval_check_signals(struct gate *gate);

/* As a line_approver. It returns once the supervisor has replied. */
bool approval_await_line(struct gate *gate, const struct approval_request *request,
                         struct buf *advice);
