/*
 * A note beside the log for each command under way, locked for as long as its supervisor or its
 * monitor lives. An unlocked note was abandoned, and tells state_file_sweep() what is left to
 * record. The monitor makes and removes it: monitor/cleanup_list.h.
 */
#pragma once

#include "audit/record.h"
#include "supervisor/monitor_client.h"

enum state_file_event {
	STATE_FILE_START,
	STATE_FILE_END,
	STATE_FILE_EVENT_COUNT,
};

/* Fills in a new note. Do so before anything is made. */
int state_file_begin(const struct audit_log *log, int state_file_fd, const char *user,
                     struct error *err);

/* For each later command of a kept container, between the last `end` and the next `start`. */
int state_file_set_id(const struct audit_log *log, int state_file_fd, const char *user,
                      const char *id, struct error *err);
/* Leaves id alone unless state_file_set_id() has changed it. */
void state_file_read_id(int state_file_fd, char id[RECORD_ID_SIZE]);

/* Appends a command's `start` or `end`, such that a sweep knows whether it got there. */
int state_file_append(struct audit_log *log, int state_file_fd, enum state_file_event event,
                      json_t *record, struct error *err);

/* Has the cgroup or the container removed, writes an `end` if one is owed, and drops the note. */
int state_file_settle(struct monitor_client *monitor, struct audit_log *log, const char *id,
                      int state_file_fd, struct error *err);

int state_file_settle_abandoned(struct monitor_client *monitor, struct audit_log *log,
                                struct error *err);
/* The same, for a link that has not opened the log. */
int state_file_sweep(struct monitor_client *monitor, struct error *err);

/* Takes one of an account's max places for commands; it is held until slots_fd is closed. */
int state_file_take_slot(const struct audit_log *log, int slots_fd, const struct account *account,
                         uint64_t max, struct error *err);
