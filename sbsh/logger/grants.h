/* The refusals that have an id, the requests that wait for a person, and the grants. */
#pragma once

#include "logger/logger.h"

#define GRANTS_MAX 256 /* For each account. */
/* How long a refusal can be approved, and a grant for once stays unused. */
#define APPROVAL_KEEP_MS (24ULL * 3600 * 1000)

bool grants_is_waiting(const struct logger *logger, const char *id);
/* Has each supervisor whose requests wait consult the logger again. */
void grants_wake_waiting(const struct logger *logger);
/* Drops the entries that have expired, and returns how many of the rest are this account's. */
size_t grants_count(struct approval_store *store, const char *user);

/* Whether the client is the log's owner, or an approver in the entry's group. */
bool approvers_may_decide(const struct client *client, const json_t *entry);
/* Puts the decision of an `approve` record into force, once the record is in the log. */
int approvers_apply(struct logger *logger, const json_t *record, struct error *err);
