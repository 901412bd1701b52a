/* The processes that sbshd has forked, and which of them wait with a parked container. */
#pragma once

#include "daemon/warm_store.h"
#include "supervisor/parking.h"

/* Stands for the caller of a child that serves none. */
#define NO_CALLER UINT32_MAX

struct child {
	pid_t pid;
	uid_t caller;
	struct channel parked; /* Open while it waits for a client. */
	struct channel review; /* Open while it supervises a job. */
	uint32_t session_tag;  /* Whom it waits for: wire/session_tag.h. */
	bool is_ready;
	bool has_asked_to_park;
};

struct children {
	struct child *items; /* Oldest first. */
	size_t len;
	size_t room;
	/* More than so many at work, while commands keep arriving, are a rush. */
	size_t rush_size;
	uint64_t rush_until;
	uint64_t next_review;
	/*
	 * sbshd's pid where systemd runs it, and otherwise 0. The unit kills only that process, so
	 * that sessions last, and no later stop would reach the commands that a crash had left.
	 */
	pid_t dies_with;
	struct warm_store warm;
	/* The two ends of a socket for MESSAGE_HIDE_CACHE. A supervisor closes its end at its seal.
	 */
	int caches_fd;
	int publish_fd;
};

struct children children_new(void);

/* Returns as fork() does. The child keeps one descriptor, and the engine's. */
pid_t children_fork(struct children *children, const struct engine *engine, uid_t caller,
                    int keep_fd);
/* The same for a supervisor of commands, which also inherits what is warm for its account. */
pid_t children_fork_supervisor(struct children *children, const struct engine *engine, uid_t caller,
                               int keep_fd);
/* Removes a child that has ended, if it is known. */
void children_forget(struct children *children, pid_t pid);
size_t children_of(const struct children *children, uid_t caller);

/*
 * Takes what supervisors have sent to a socket with SO_PASSCRED. For each supervisor's first park
 * request it forks one that parks a container for the sender's own account, if there is room.
 */
void children_hear(struct children *children, const struct engine *engine, int park_requests_fd);
/* Gives the client to one of the caller's that is ready for its session, if there is any. */
bool children_hand_over(struct children *children, uid_t caller, int client_fd);
/* Has all that are parked leave, and drops what is kept warm. */
void children_drain(struct children *children);
