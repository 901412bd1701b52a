/* The copy of each record that goes to syslog. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/buf.h"
#include "base/strv.h"

/* Leaves room, within syslog's usual 8 KB, for the headers that relays add. */
#define SYSLOG_TEXT_MAX 7600

struct syslog_sink {
	int fd; /* -1 until the first record. */
	bool stalled;
	uint64_t missed; /* Records that syslog did not take. */
};

/* The first record does this if nothing has. */
bool syslog_sink_connect(struct syslog_sink *sink);
/* Never fails, and waits for a stalled syslog only once. */
void syslog_sink_send(struct syslog_sink *sink, const json_t *record, const char *line);

/* The messages that carry a record: its line, or numbered parts of it. */
void syslog_split(const json_t *record, const char *line, struct strv *ret_messages);
