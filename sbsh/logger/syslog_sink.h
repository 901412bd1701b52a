/*
 * Sends records to syslog's two sockets without ever blocking. A record's messages wait in an
 * outbox while syslog has no room, and only their own client waits with them. Once syslog has taken
 * nothing for two seconds it counts as stalled, and messages that find no room are dropped.
 */
#pragma once

#include <poll.h>
#include <stdint.h>

#include "audit/syslog.h"

enum syslog_stream {
	SYSLOG_WHOLE,
	SYSLOG_SUMMARIES,
	SYSLOG_STREAM_COUNT,
};

struct syslog_sink {
	struct syslog_socket {
		const char *path;
		int fd;             /* -1 until the first record. */
		bool is_awaited;    /* Since the last syslog_sink_watch(). */
		uint64_t stalls_at; /* NO_DEADLINE while it has room. */
	} sockets[SYSLOG_STREAM_COUNT];
};

/* Zeroed, it is empty. */
struct syslog_outbox {
	struct strv messages[SYSLOG_STREAM_COUNT];
	size_t sent[SYSLOG_STREAM_COUNT];
	bool was_missed; /* By the whole copy. */
};

struct syslog_sink syslog_sink_of(uid_t log_owner);
/* Fills in what to poll for those who wait, and returns when to try again in any case. */
uint64_t syslog_sink_watch(struct syslog_sink *sink, struct pollfd ret_fds[SYSLOG_STREAM_COUNT]);
/* 1 if the whole copy would take a record now, 0 if it is absent or stalled, else -EAGAIN. */
int syslog_sink_has_room(struct syslog_sink *sink);

/* With was_missed set, only the summary is added. */
void syslog_outbox_fill(struct syslog_outbox *outbox, const json_t *record, const char *line);
/* Sends what syslog takes. Returns whether the outbox is now empty. */
bool syslog_outbox_flush(struct syslog_outbox *outbox, struct syslog_sink *sink);
void syslog_outbox_free(struct syslog_outbox *outbox);
