/*
 * A note beside the log for each command under way, locked for as long as its supervisor lives.
 * An unlocked note was abandoned, and tells note_sweep() what is left to record and to remove.
 */
#pragma once

#include "audit/log.h"
#include "container/docker.h"
#include "policy/account.h"

enum note_event {
	NOTE_START,
	NOTE_END,
	NOTE_EVENT_COUNT,
};

/* Returns the locked note's descriptor, or a negative errno. Write it before making anything. */
int note_create(struct audit_log *log, const char *id, const char *user,
                const struct cgroup *cgroup, const struct docker *docker, struct error *err);

/* Appends a command's `start` or `end`, such that a sweep knows whether it got there. */
int note_append(struct audit_log *log, int note_fd, enum note_event event, json_t *record,
                struct error *err);

/* Removes the cgroup or the container, writes an `end` if one is owed, and removes the note. */
int note_settle(struct audit_log *log, const char *id, int note_fd, struct error *err);

/* Settles every abandoned note. */
int note_sweep(struct audit_log *log, struct error *err);

/* Takes one of an account's max places for commands; it is held until the result is closed. */
int note_take_place(struct audit_log *log, const struct account *account, uint64_t max,
                    struct error *err);
