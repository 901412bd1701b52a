/*
 * Requests to sbsh-logger, one at a time. A client that can reconnect repeats its request when the
 * logger was killed or the log rotated. The logger knows a repeated record, and writes it once.
 */
#pragma once

#include "audit/logger_connect.h"
#include "audit/record.h"

/* What became of the last record. */
struct logger_receipt {
	uint64_t seq; /* 0 if the account's share had no room for it. */
	bool is_in_syslog;
};

struct logger_client {
	struct channel channel;
	/* Returns a connection with the same binding, or a negative errno. May be NULL. */
	int (*connect)(void *context, struct error *err);
	void *context;
	uint64_t serial;
	struct logger_receipt receipt;
	const char *notify; /* The `notify` program for this client's records, or NULL. */
	/* News from the logger. The client clears the last two when it has seen to them. */
	bool was_told_to_stop;
	bool was_woken; /* Also by a new connection, which knows of nothing that waits. */
	bool needs_notifier;
};

/* Takes over fd. With -1 and a connect(), the first request connects. */
struct logger_client logger_client_of(int fd);
void logger_client_close(struct logger_client *client);

#define auto_logger_client __attribute__((cleanup(logger_client_close)))

/* Replaces the connection by connect(). */
int logger_reconnect(struct logger_client *client, struct error *err);
/* Call it when the connection is readable between requests. */
int logger_hear(struct logger_client *client, struct error *err);
/* body may be NULL. The answer lasts until the next call. */
int logger_ask(struct logger_client *client, enum logger_message type, const struct buf *body,
               struct reader *ret_answer, struct error *err);

/* Lists the command as running, unless its account has max_commands running already. */
int logger_admit(struct logger_client *client, uint64_t max_commands, const char *line,
                 struct error *err);

/*
 * Masks the record's tokens, and returns once it is in the log, or is counted as over the account's
 * share. The logger sets the fields that all records have, whatever they hold here.
 */
int logger_append(struct logger_client *client, json_t *record, struct error *err);
/* The same with enum logger_flag. */
int logger_append_with(struct logger_client *client, json_t *record, unsigned flags,
                       struct error *err);
/* For the log's owner: connects, appends and closes. */
int logger_append_once(const char *log_path, const struct logger_binding *binding, json_t *record,
                       struct error *err);
