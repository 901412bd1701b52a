/* One entry of git's index. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/stat.h>

#define STAT_BYTES 40
#define EXTENDED_SKIP_WORKTREE 0x4000

struct git_entry {
	const char *path; /* Ends in a slash for a directory that a sparse index has folded. */
	const char *head; /* The file's attributes, and its object's id. */
	uint16_t flags;
	uint16_t extended_flags;
};

/* Whether two entries of indexes with ids of this length have the same mode and object. */
bool git_entry_is_same(const struct git_entry *one, const struct git_entry *other, size_t id_bytes);
bool git_entry_is_skipped(const struct git_entry *entry);
bool git_entry_is_submodule(const struct git_entry *entry);

/* Whether git last saw the file with this time and size. */
bool git_entry_has_mtime(const struct git_entry *entry, struct timespec mtime, uint64_t size);
