/* A supervisor's way to its monitor: monitor/monitor.h. */
#pragma once

#include "audit/logger_client.h"
#include "monitor/monitor.h"

struct monitor_client {
	const struct engine *engine;
	bool is_remote;
	bool monitor_is_sealed;
	int root_fd; /* The means to have another monitor, until monitor_client_seal(). */
	struct channel channel; /* Under sbshd. */
	struct monitor own;     /* Elsewhere. */
};

/*
 * Under sbshd it takes over engine->root_fd, and has root start a monitor. A failure shows at the
 * first question. The link must not be moved.
 */
void monitor_client_open(struct monitor_client *monitor, const struct engine *engine);
/* Leaves the monitor, and has root start another. */
void monitor_client_renew(struct monitor_client *monitor);
void monitor_client_close(struct monitor_client *monitor);

#define auto_monitor_client __attribute__((cleanup(monitor_client_close)))

/* body and reply may be NULL. The caller frees the reply whatever the result. */
int monitor_client_ask(struct monitor_client *monitor, enum monitor_message type,
                       const struct buf *body, struct reply *reply, struct error *err);
/* The same with descriptors. The caller closes those that are still in the list afterwards. */
int monitor_client_ask_with(struct monitor_client *monitor, enum monitor_message type,
                            const struct buf *body, struct fd_list *fds, struct reply *reply,
                            struct error *err);
/* For those that give one descriptor, and take a text or NULL. */
int monitor_client_fetch(struct monitor_client *monitor, enum monitor_message type,
                         const char *text, struct error *err);
/* For those that take nothing. Returns the answer, if there is one, and false on a failure. */
bool monitor_client_tell(struct monitor_client *monitor, enum monitor_message type);

/*
 * Gives up the monitor's trust and the right to read root's files. Call it before reading anything
 * of the agent's. It does not return if it fails.
 */
void monitor_client_seal(struct monitor_client *monitor);
/* Does the slow part of monitor_client_seal() ahead of time. Only monitor_client_renew() undoes it.
 */
void monitor_client_prepare_seal(struct monitor_client *monitor);

/* Says whose records these are. user is NULL for sbshd's own, and profile where there is none. */
void monitor_client_bind_log(struct monitor_client *monitor, const char *user,
                             const struct profile *profile);
/* A client that gets its connections from the monitor, the first at its first request. */
struct logger_client monitor_client_logger(struct monitor_client *monitor);
