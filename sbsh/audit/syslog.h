/*
 * The two copies of each record that go to syslog. The whole record goes to a socket of rsyslog's
 * own, which install/rsyslog.conf ties to a private file. A summary, without input, output or
 * bodies, goes to /dev/log, whose files and journal others can read.
 */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/buf.h"
#include "base/strv.h"

/* Leaves room, within syslog's usual 8 KB, for the headers that relays add. */
#define SYSLOG_TEXT_MAX 7600
/* Is true in a summary, and in each of its parts. */
#define SYSLOG_SUMMARY_KEY "summary"

/* The sockets and files of install/rsyslog.conf: for root's logs, and for other users'. */
#define SYSLOG_SYSTEM_SOCKET_DIR "/var/lib/sbsh/dev"
#define SYSLOG_SYSTEM_SOCKET SYSLOG_SYSTEM_SOCKET_DIR "/log"
#define SYSLOG_USERS_SOCKET "/var/lib/agent-sandbox/dev/log"
#define SYSLOG_COPY_DIR "/var/log/agent-sandbox"
#define SYSLOG_SYSTEM_COPY "syslog.log"
#define SYSLOG_USERS_COPY "syslog-users.log"

struct syslog_sink {
	struct syslog_socket {
		const char *path;
		int fd; /* -1 until the first record. */
		bool stalled;
	} whole, shared;
	uint64_t missed; /* Records that the whole copy lacks, and that no record has counted. */
	bool skips_next; /* The next record has counted itself as missed. */
};

/* For a log that this user owns. */
struct syslog_sink syslog_sink_of(uid_t owner);
/* The first record does this if nothing has. */
void syslog_sink_connect(struct syslog_sink *sink);
/* Never fails, and waits for a stalled syslog only once. */
void syslog_sink_send(struct syslog_sink *sink, const json_t *record, const char *line);
/*
 * Call it before a record is written. One that ends a command, or stands alone, gets not_in_syslog:
 * the records that were missed, and itself if syslog has no room for it.
 */
void syslog_sink_count_missed(struct syslog_sink *sink, json_t *record);
void syslog_sink_close(struct syslog_sink *sink);

/* Returns a socket, or a negative errno. */
int syslog_connect(const char *path);
/* Whether a file of this name is one of the whole copies, rotated or not. */
bool syslog_is_copy_name(const char *name);
/* The messages that carry a record: its line, or numbered parts of it. */
void syslog_split(const json_t *record, const char *line, struct strv *ret_messages);
