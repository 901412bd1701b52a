#include "git/entry.h"

#include <endian.h>
#include <string.h>

#define MODE_SUBMODULE 0160000

/* The numbers of 32 bits that an entry starts with. */
enum field {
	CTIME,
	MTIME = 2,
	DEVICE = 4,
	INODE,
	MODE,
	UID,
	GID,
	SIZE
};

static uint32_t get(const struct git_entry *entry, size_t field)
{
	uint32_t value;

	memcpy(&value, entry->head + field * sizeof(value), sizeof(value));
	return be32toh(value);
}

static void set(struct git_entry *entry, size_t field, uint64_t value)
{
	uint32_t stored = htobe32((uint32_t)value);

	memcpy((char *)entry->head + field * sizeof(stored), &stored, sizeof(stored));
}

static bool has_time(const struct git_entry *entry, size_t field, struct timespec time)
{
	return get(entry, field) == (uint32_t)time.tv_sec &&
	       get(entry, field + 1) == (uint32_t)time.tv_nsec;
}

static void set_time(struct git_entry *entry, size_t field, struct timespec time)
{
	set(entry, field, (uint64_t)time.tv_sec);
	set(entry, field + 1, (uint64_t)time.tv_nsec);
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
	return has_time(entry, MTIME, mtime) && get(entry, SIZE) == (uint32_t)size;
}

bool git_entry_has_ctime(const struct git_entry *entry, struct timespec ctime)
{
	return has_time(entry, CTIME, ctime);
}

void git_entry_set_stat(struct git_entry *entry, const struct stat *st)
{
	set_time(entry, CTIME, st->st_ctim);
	set_time(entry, MTIME, st->st_mtim);
	set(entry, DEVICE, st->st_dev);
	set(entry, INODE, st->st_ino);
	set(entry, UID, st->st_uid);
	set(entry, GID, st->st_gid);
}
