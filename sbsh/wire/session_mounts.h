/* What a session asks of the process of root's that started it. */
#pragma once

/* Within the session's working directory. */
#define STORE "store"
#define MOUNTS_LOWERS_MAX 4
#define MOUNTS_NO_HOST 0xffffffffU

/* With any of these on, the host could not change the directory between two overlays. */
#define WRITABLE_OVERLAY_OPTIONS \
	{ "index", "off" }, { "metacopy", "off" }, { "xino", "off" }, \
	{ \
		"redirect_dir", "nofollow" \
	}

enum mounts_message {
	MOUNTS_MAP_IDS = 300, /* Of the session's new user namespace. */
	/*
	 * Whether the agent stands in for the owner, with a detached mount of a directory. Gives a
	 * number and a read-only mount.
	 */
	MOUNTS_SHOW,
	/* That number or MOUNTS_NO_HOST, then upper, work and the lowers. Gives a mount. */
	MOUNTS_OVERLAY,
	MOUNTS_FORGET,
	MOUNTS_RELEASE,
	MOUNTS_LIMIT,       /* An enum store_limit and its value. */
	MOUNTS_CONNECT_LOG, /* Gives a new connection to the logger. */
	MOUNTS_DONE,        /* The answer to each: a number, or a negative errno. */
};

enum store_limit {
	STORE_BLOCKS,
	STORE_FILES,
};

static inline const char *store_limit_key(unsigned limit)
{
	return limit == STORE_FILES ? "nr_inodes" : "nr_blocks";
}
