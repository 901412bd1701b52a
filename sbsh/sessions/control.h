/*
 * Finds sessions and acts on them, whether or not their process runs. Call session_list(), and then
 * the other functions with one of its entries. The descriptors that session_list() opens go on
 * working after root has become the account, but those of the work may not: open it first.
 */
#pragma once

#include <stdint.h>

#include "base/buf.h"
#include "base/error.h"
#include "base/strv.h"

#define UNNAMED_KEPT_DAYS 30

struct session_entry {
	char *user;      /* The account under sbshd, or NULL for a session of agent-sandbox. */
	char *name;      /* "" for the default one. An unnamed run has a generated name. */
	char *workspace; /* Canonical. */
	uint64_t began;  /* Seconds since the epoch. */
	bool is_unnamed; /* A run of agent-sandbox without --session. */
	bool is_live;
	size_t job_count;
	char *loss; /* A line on work that was lost or set aside, or NULL. */
	int dir_fd;
	const struct strv *denied; /* A caller may set globs that add to those of the work. */
};

struct session_list {
	struct session_entry *items; /* Oldest first. */
	size_t len;
};

/*
 * Adds the sessions that sbshd has for this account, or for all accounts if user is "", which needs
 * root. If user is NULL, adds the caller's own from agent-sandbox.
 */
int session_list(const char *user, struct session_list *list, struct error *err);
void session_list_free(struct session_list *list);

#define auto_session_list __attribute__((cleanup(session_list_free)))

/*
 * Has a live session save now, and returns the descriptor of the directory of its work, for
 * work_open(), or a negative errno. If the save failed, a line is added to notes and the result
 * holds the work as it was last saved.
 */
int session_open_work(const struct session_entry *session, struct buf *notes, struct error *err);

/* Call it after work_advance_base(). It tells a live session, and clears the line on a loss. */
int session_applied(const struct session_entry *session, struct error *err);

/*
 * Drops the work and the scratch. Returns 1 if a live session did so, and wrote the `drop` record;
 * 0 if none was live, and the record is the caller's to write; or a negative errno.
 */
int session_reset(const struct session_entry *session, struct error *err);

/* Has a live session save and end, and waits until it has. */
int session_stop(const struct session_entry *session, struct error *err);
/* Removes the session if it is idle and holds no work. Returns whether it has gone. */
bool session_yield(const struct session_entry *session);

/* Whether a directory of work has anything to hand back, or cannot be read. */
bool session_work_is_pending(int work_fd);
/* The same for what the session has on disk. */
bool session_has_saved_work(const struct session_entry *session);
/* The command line of sbshctl that does this to the session. The caller frees it. */
char *session_command(const struct session_entry *session, const char *verb);
