/* Files, and whether the agent can change where a path leads. */
#pragma once

#include <sys/stat.h>

#include "verdict/ruleset.h"

struct file_id {
	dev_t device;
	ino_t inode;
};

static inline struct file_id file_id_of(const struct stat *st)
{
	return (struct file_id){ st->st_dev, st->st_ino };
}

static inline bool file_id_equal(struct file_id a, struct file_id b)
{
	return a.device == b.device && a.inode == b.inode;
}

static inline bool is_absence(int result)
{
	return result == -ENOENT || result == -ENOTDIR || result == -ENAMETOOLONG;
}

enum path_trust {
	PATH_TRUST_CHANGEABLE,
	PATH_TRUST_PASSAGE, /* The root of a writable mount: only the mount points in it stay put.
	                     */
	PATH_TRUST_FIXED,
};

/* Says what kind of place an O_PATH descriptor is in. */
typedef enum path_trust path_trust_test(const struct ruleset *rules, int fd);

/* The default: fixed is what is on a read-only mount, or on any under exec_writable; never procfs.
 */
enum path_trust path_trust_by_mount(const struct ruleset *rules, int fd);
/* Replaces the default, for use outside a container. Call it before any decision. */
void path_trust_set_test(struct ruleset *rules, path_trust_test *test);

/*
 * Opens path with O_PATH, following links. Returns the descriptor, -ETXTBSY if the agent could
 * change any step of the way, or another negative errno.
 */
int path_open_fixed(const struct ruleset *rules, int dir_fd, const char *path);
/* The same for an absolute path of the policy, to which the way to the workspace is no matter. */
int path_open_listed(struct ruleset *rules, const char *path);
/* Opens the directory that was the workspace at the first call, or fails. */
int path_open_workspace(struct ruleset *rules);

/* The canonical path of an open file, which the caller frees, or NULL. */
char *path_of_fd(int fd);
/* Opens the regular file behind an O_PATH descriptor for reading. */
int path_reopen(int fd);
