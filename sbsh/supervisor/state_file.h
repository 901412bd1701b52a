/*
 * A note beside the log for each command under way, locked for as long as its supervisor or its
 * warden lives. An unlocked note was abandoned, and tells note_sweep() what is left to record. The
 * warden makes and removes it: monitor/cleanup_list.h.
 */
#pragma once

#include "audit/record.h"
#include "supervisor/monitor_client.h"

enum note_event {
	NOTE_START,
	NOTE_END,
	NOTE_EVENT_COUNT,
};

/* Fills in a new note. Do so before anything is made. */
int note_begin(const struct audit_log *log, int note_fd, const char *user, struct error *err);

/* For each later command of a kept container, between the last `end` and the next `start`. */
int note_set_id(const struct audit_log *log, int note_fd, const char *user, const char *id,
                struct error *err);
/* Leaves id alone unless note_set_id() has changed it. */
void note_read_id(int note_fd, char id[RECORD_ID_SIZE]);

/* Appends a command's `start` or `end`, such that a sweep knows whether it got there. */
int note_append(struct audit_log *log, int note_fd, enum note_event event, json_t *record,
                struct error *err);

/* Has the cgroup or the container removed, writes an `end` if one is owed, and drops the note. */
int note_settle(struct link *link, struct audit_log *log, const char *id, int note_fd,
                struct error *err);

int note_settle_abandoned(struct link *link, struct audit_log *log, struct error *err);
/* The same, for a link that has not opened the log. */
int note_sweep(struct link *link, struct error *err);

/* Takes one of an account's max places for commands; it is held until places_fd is closed. */
int note_take_place(const struct audit_log *log, int places_fd, const struct account *account,
                    uint64_t max, struct error *err);
