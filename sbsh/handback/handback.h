/*
 * What a person does with a session's work, for sbshctl and for the end of an agent-sandbox. Each
 * function prints its results, and returns an exit status or a negative errno.
 */
#pragma once

#include "sessions/control.h"

enum {
	STATUS_CONFLICT = 1,
	STATUS_HAS_COMMITS, /* The patch is whole, and the session also has commits. */
};

int handback_diff(const struct session_entry *session, bool summary, struct error *err);
/* Only this one gives STATUS_HAS_COMMITS. */
int handback_write_patch(const struct session_entry *session, int fd, struct error *err);
int handback_apply(const struct session_entry *session, const char *log_path, bool markers,
                   struct error *err);
/* Finishes an apply in the session's workspace all of whose processes were killed, if there is one.
 */
int handback_finish_killed(const struct session_entry *session, const char *log_path,
                           struct error *err);
int handback_reset(const struct session_entry *session, const char *log_path, struct error *err);

/*
 * If the standard streams are a terminal and the session has work, shows a summary and asks
 * whether to apply, view or keep it. Returns whether it was applied.
 */
bool handback_offer(const struct session_entry *session, const char *log_path);
