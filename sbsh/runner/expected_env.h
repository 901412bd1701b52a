/* What one command tells of the next: enough for a parked container to load its bash. */
#pragma once

#include "policy/profile.h"
#include "wire/messages.h"

/* Appends nothing for a command whose like no loaded bash could run. It must hold no secret yet. */
void expected_env_pack(const struct command *command, struct buf *out);

/* Whether bash may be loaded for it. Call command_free() whatever the result. */
bool expected_env_unpack(struct bytes packed, const struct profile *profile,
                         struct command *ret_command);
