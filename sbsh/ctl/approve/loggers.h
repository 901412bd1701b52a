/* The loggers at which the caller can approve: that of its own log, and for an approver sbshd's. */
#pragma once

#include "audit/approval_store.h"
#include "audit/logger_client.h"

struct loggers {
	struct logger_client items[2];
	size_t len;
	struct error shut_out; /* Why sbshd's logger is not among them, or "". */
};

struct approval {
	struct logger_client *logger;
	json_t *entry;
	bool is_waiting;
};

struct approval_list {
	struct approval *items; /* Oldest first. */
	size_t len;
};

/* A NULL log is the caller's own. A log that does not exist is left out, unless it is to be made.
 */
int loggers_open(struct loggers *loggers, const char *log, bool makes_log, struct error *err);
void loggers_close(struct loggers *loggers);

/* A NULL user is anyone. Call approval_list_free() whatever the result. */
int loggers_list(struct loggers *loggers, enum logger_list which, const char *user,
                 struct approval_list *list, struct error *err);
void approval_list_free(struct approval_list *list);

/* The decision is once, for, always, refuse or revoke. -EPERM if the logger will not have it. */
int approval_decide(const struct approval *approval, const char *decision, uint64_t duration_ms,
                    struct error *err);

/* Connects to sbshd's socket for approvers. Returns the descriptor, or a negative errno. */
int approve_socket_connect(void);

#define auto_loggers __attribute__((cleanup(loggers_close)))
#define auto_approval_list __attribute__((cleanup(approval_list_free)))
