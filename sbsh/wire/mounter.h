/* What a session asks of the process of root's that started it. */
#pragma once

#define STORE "store"
#define MOUNTER_LOWERS_MAX 4

enum mounter_message {
	MOUNTER_MAP_IDS = 300, /* Of the session's new user namespace. */
	/*
	 * Whether the agent stands in for the owner, with a detached mount of a directory. Gives a
	 * number and a read-only mount.
	 */
	MOUNTER_SHOW,
	MOUNTER_OVERLAY, /* That number, the upper and work directories, the lowers. Gives a mount.
	                  */
	MOUNTER_FORGET,
	MOUNTER_RELEASE,
	MOUNTER_LIMIT, /* An enum store_limit and its value. */
	MOUNTER_DONE,  /* The answer to each: a number, or a negative errno. */
};

enum store_limit {
	STORE_BLOCKS,
	STORE_FILES,
};
