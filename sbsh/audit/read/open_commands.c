#include "audit/read/open_commands.h"

/* A command can have any slot of one bucket. */
#define BUCKET_SLOTS 32

static int bucket_of(uint64_t key)
{
	return (int)(key % (OPEN_COMMANDS_MAX / BUCKET_SLOTS)) * BUCKET_SLOTS;
}

int open_commands_add(struct open_commands *commands, const struct entry *entry)
{
	uint64_t key = entry_command_key(entry);
	int first = bucket_of(key);
	int oldest = first;

	for (int slot = first; slot < first + BUCKET_SLOTS; slot++)
		if (commands->slots[slot].serial < commands->slots[oldest].serial)
			oldest = slot;
	commands->slots[oldest] = (struct open_command){ key, ++commands->added };
	return oldest;
}

int open_commands_find(const struct open_commands *commands, const struct entry *entry)
{
	uint64_t key = entry_command_key(entry);
	int first = bucket_of(key);

	for (int slot = first; slot < first + BUCKET_SLOTS; slot++)
		if (commands->slots[slot].serial && commands->slots[slot].key == key)
			return slot;
	return -1;
}

void open_commands_remove(struct open_commands *commands, int slot)
{
	commands->slots[slot].serial = 0;
}
