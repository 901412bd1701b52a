/*
 * Tells the supervisor of each job what the policy now grants its account, or that the account is
 * closed. Nothing reports a change to an account, so this is repeated for as long as there are
 * jobs.
 */
#pragma once

#include "daemon/children.h"

/* Starts a review if one is due. Returns the time until the next, as poll() takes it. */
int job_review_advance(struct children *children, const struct engine *engine);
