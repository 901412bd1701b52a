/* Who is calling, and whether sbshd serves them. */
#pragma once

#include "run/engine.h"
#include "wire/channel.h"

/*
 * Looks the account up, and supervises its command or refuses it, with the result of
 * supervisor_run(). policy_error says why the engine has no policy, if it has none.
 */
int admit(const struct engine *engine, const char *policy_error, uid_t uid, struct channel *client);
