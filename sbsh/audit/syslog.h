/*
 * The two copies of each record that go to syslog. The whole record goes to a socket of rsyslog's
 * own, which install/rsyslog.conf ties to a private file. A summary, without input, output or
 * bodies, goes to /dev/log, whose files and journal others can read.
 */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <sys/types.h>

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

const char *syslog_whole_socket(uid_t log_owner);
/* Returns a non-blocking socket, or a negative errno. */
int syslog_connect(const char *path);
/* Whether a file of this name is one of the whole copies, rotated or not. */
bool syslog_is_copy_name(const char *name);
/* The messages that carry a record: its line, or numbered parts of it. */
void syslog_split(const json_t *record, const char *line, struct strv *ret_messages);
