/* Between a session's view and its saved work. */
#pragma once

#include "session/view/mirror.h"
#include "work/work.h"

struct save_spec {
	const struct mirror *mirror;
	struct mirror_changes changes; /* Listed before the fork. */
	uint64_t mirror_id;            /* Random, and the same for as long as the mirror lasts. */
	const char *workspace;         /* Canonical. */
	struct strv hidden;            /* Globs, relative to the workspace. */
	struct strv hidden_parents;    /* The host's directories that have a hidden file. */
	struct strv denied;            /* Globs for what the policy keeps out of patches. */
	const char *owner_home;        /* For the ignore rules of the workspace's owner, or NULL. */
	uint64_t max_bytes;            /* Past this, -EDQUOT, and the old work stays. 0 for none. */
};

/* Brings the work in dir_fd up to date. It runs git and waits for the disk: fork first. */
int save_work(int dir_fd, const struct save_spec *spec, struct error *err);
/* Puts the agent's files, git's included, and their bases into a new mirror.
 * It gives -EBADMSG for damaged work before it has changed anything. */
int save_restore(const struct work *work, struct mirror *mirror, struct error *err);
/* Before each mirror_follow(): tells the mirror of bases that `sbshctl apply` has advanced. */
int save_adopt_applied(int dir_fd, struct mirror *mirror, struct error *err);
