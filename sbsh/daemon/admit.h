/* Who is calling, and whether sbshd serves them. */
#pragma once

#include "supervisor/parking.h"

/* Fails for an account that sbshd does not serve. */
int admit_look_up(uid_t uid, struct account *account, struct error *err);

/*
 * Looks the account up, and supervises its command or refuses it. policy_error says why the engine
 * has no policy, if it has none.
 */
void admit(const struct engine *engine, const char *policy_error, uid_t uid,
           struct channel *client);

/* Parks a container, and does the same for the client that sbshd may bring. */
void admit_ahead(const struct engine *engine, const struct park_request *park_request,
                 struct channel *daemon);
