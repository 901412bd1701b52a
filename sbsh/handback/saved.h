/* A session's work as it stands now, and the records of what is done with it. */
#pragma once

#include "audit/record.h"
#include "sessions/control.h"
#include "work/work.h"

struct saved {
	int dir_fd;
	struct work work; /* Empty if nothing is saved. */
};

#define SAVED_NONE ((struct saved){ .dir_fd = -1, .work = WORK_NONE })

/* Adds to notes the lines on work that was lost, or cannot be saved. */
int saved_open(const struct session_entry *session, struct saved *saved, struct buf *notes,
               struct error *err);
void saved_close(struct saved *saved);

#define auto_saved __attribute__((cleanup(saved_close)))

/* Adds the session, its workspace and who is acting, and writes the record. */
int saved_record(const struct session_entry *session, const char *log_path, json_t *record,
                 struct error *err);
