/*
 * The mounts that a session may be unable to make itself. The session has a user namespace and a
 * mount namespace of its own, and makes every other mount there. Where root started it, these calls
 * are requests to root (monitor/session_mounts.c). Otherwise they are made in this process.
 *
 * Call mounts_open() first. The working directory is then a tmpfs without a limit, and STORE in it
 * is one with a limit. Root keeps both out of swap.
 */
#pragma once

#include "base/error.h"
#include "wire/channel.h"
#include "wire/session_mounts.h"

struct session_mounts {
	struct channel root; /* Its descriptor is -1 without root. */
	int entered_fd;      /* The directory that the session was started in. */
};

/* A directory of the host that is to take writes. */
struct host_dir {
	char *path; /* Canonical. */
	int fd;     /* The real directory. */
	/*
	 * The directory with its owners as the agent sees them. Each read is checked against the
	 * account's own rights. It may remember old names until mounts_forget().
	 */
	int shown_fd;
	char *readable_path; /* Leads to shown_fd. */
	bool has_mounts;     /* Within it. No overlay can then have it as a layer. */
	bool is_idmapped;
	int number; /* Root's name for shown_fd, or -1 if the session mounts the overlay itself. */
};

#define HOST_DIR_NONE ((struct host_dir){ .fd = -1, .shown_fd = -1, .number = -1 })

/* Paths are relative to the working directory, and cross no symlink and no mount but STORE. */
struct writable_overlay {
	struct host_dir *host;     /* The lowest layer, */
	bool omits_host;           /* unless this is set. */
	const char *const *lowers; /* Above it, topmost first. Ends in NULL. */
	const char *upper;         /* These two lie in STORE. */
	const char *work;
};

/* Moves the caller, which has one thread, into new namespaces. Takes over root_fd, if not -1. */
int mounts_open(int root_fd, struct session_mounts *ret_mounts, struct error *err);

/*
 * Opens the directory at a canonical path, and may mount at the free path target. With stands_in
 * the agent takes the place of its owner and group. Call host_dir_close() whatever the result.
 */
int mounts_open_host(struct session_mounts *mounts, const char *path, bool stands_in,
                     const char *target, struct host_dir *ret_dir, struct error *err);
void host_dir_close(struct host_dir *dir);

/*
 * Returns a detached mount, or a negative errno. It has no redirect_dir, metacopy or index, and the
 * session may be unable to read or set the attribute that makes a directory opaque.
 */
int mounts_overlay(struct session_mounts *mounts, const struct writable_overlay *overlay,
                   struct error *err);

/* overlay_forget() for all overlays of root's. The others have a host whose number is -1. */
int mounts_forget(struct session_mounts *mounts);
/* Has root let go of all its overlays and host directories. Call it before replacing them. */
void mounts_release(struct session_mounts *mounts);
/* Sets a limit of STORE. It fails, to no harm, where STORE holds more already. */
int mounts_limit(struct session_mounts *mounts, enum store_limit limit, uint64_t value);

/* A connection to the logger, from the same process of root's. Without root it fails. */
int mounts_connect_log(struct session_mounts *mounts, struct error *err);
