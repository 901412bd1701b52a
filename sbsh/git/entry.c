#include "git/entry.h"

#include <endian.h>
#include <string.h>

#define MODE_SUBMODULE 0160000

/* Positions among the numbers of 32 bits that an entry starts with. */
enum {
	MTIME_SECONDS = 2,
	MTIME_NANOSECONDS = 3,
	MODE = 6,
	SIZE = 9
};

static uint32_t get(const struct git_entry *entry, size_t field)
{
	uint32_t value;

	memcpy(&value, entry->head + field * sizeof(value), sizeof(value));
	return be32toh(value);
}

bool git_entry_is_same(const struct git_entry *one, const struct git_entry *other, size_t id_bytes)
{
	return get(one, MODE) == get(other, MODE) &&
	       memcmp(one->head + STAT_BYTES, other->head + STAT_BYTES, id_bytes) == 0;
}

bool git_entry_is_skipped(const struct git_entry *entry)
{
	return entry->extended_flags & EXTENDED_SKIP_WORKTREE;
}

bool git_entry_is_submodule(const struct git_entry *entry)
{
	return get(entry, MODE) == MODE_SUBMODULE;
}

bool git_entry_has_mtime(const struct git_entry *entry, struct timespec mtime, uint64_t size)
{
	return get(entry, MTIME_SECONDS) == (uint32_t)mtime.tv_sec &&
	       get(entry, MTIME_NANOSECONDS) == (uint32_t)mtime.tv_nsec &&
	       get(entry, SIZE) == (uint32_t)size;
}
