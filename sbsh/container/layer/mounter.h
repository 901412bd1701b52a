/*
 * The mounts that a session may be unable to make itself. The session has a user namespace and a
 * mount namespace of its own, and makes every other mount there. Where root started it, these calls
 * are requests to root (monitor/mounter.c). Otherwise they are made in this process.
 *
 * Call mounter_open() first. The working directory is then a tmpfs without a limit, and STORE in it
 * is one with a limit. Root keeps both out of swap.
 */
#pragma once

#include "base/error.h"
#include "wire/channel.h"
#include "wire/mounter.h"

struct mounter {
	struct channel root; /* Its descriptor is -1 without root. */
	int entered_fd;      /* The directory that the session was started in. */
};

/* A directory of the host that is to take writes. */
struct host_dir {
	char *path; /* Canonical. */
	int fd;     /* The real directory. */
	/*
	 * The directory with its owners as the agent sees them. Each read is checked against the
	 * account's own rights. It may remember old names until mounter_forget().
	 */
	int shown_fd;
	int number; /* Root's name for shown_fd, or -1 if the session mounts the overlay itself. */
};

#define HOST_DIR_NONE ((struct host_dir){ .fd = -1, .shown_fd = -1, .number = -1 })

/* Paths are relative to the working directory, and cross no symlink and no mount but STORE. */
struct writable_overlay {
	const struct host_dir *host; /* The lowest layer. */
	const char *const *lowers;   /* Above it, topmost first. Ends in NULL. */
	const char *upper;           /* These two lie in STORE. */
	const char *work;
};

/* Moves the caller, which has one thread, into new namespaces. Takes over root_fd, if not -1. */
int mounter_open(int root_fd, struct mounter *ret_mounter, struct error *err);

/*
 * Opens the directory that the policy spells so. Call host_dir_close() whatever the result. If it
 * is the workspace, the agent stands in for its owner and group. May mount at the free path target.
 */
int mounter_open_host(struct mounter *mounter, const char *spelled, bool is_workspace,
                      const char *target, struct host_dir *ret_dir, struct error *err);
void host_dir_close(struct host_dir *dir);

#define auto_host_dir __attribute__((cleanup(host_dir_close)))

/*
 * Returns a detached mount, or a negative errno. It has no redirect_dir, metacopy or index, and the
 * session may be unable to read or set the attribute that makes a directory opaque.
 */
int mounter_overlay(struct mounter *mounter, const struct writable_overlay *overlay,
                    struct error *err);

/* overlay_forget() for all overlays of root's. Call that function itself for the others. */
int mounter_forget(struct mounter *mounter, struct error *err);
/* Has root let go of all its overlays and host directories. Call it before replacing them. */
void mounter_release(struct mounter *mounter);
/* Sets a limit of STORE. It fails, to no harm, where STORE holds more already. */
int mounter_limit(struct mounter *mounter, enum store_limit limit, uint64_t value,
                  struct error *err);
