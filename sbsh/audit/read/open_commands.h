/*
 * Gives each command that has begun a slot, in which a reader keeps what it needs until the end.
 * There is a fixed number, so a command that never ends loses its slot some thousand commands
 * later.
 */
#pragma once

#include "audit/read/entry.h"

#define OPEN_COMMANDS_MAX 8192

/* Starts zeroed. */
struct open_commands {
	struct open_command {
		uint64_t key;
		uint64_t serial; /* 0 for a free slot. */
	} slots[OPEN_COMMANDS_MAX];
	uint64_t added;
};

/* These two return the slot of the entry's command. The second returns -1 if it has none. */
int open_commands_add(struct open_commands *commands, const struct entry *entry);
int open_commands_find(const struct open_commands *commands, const struct entry *entry);
void open_commands_remove(struct open_commands *commands, int slot);
