/* The logger's memory, and the steps that logger/server.c takes for each client. */
#pragma once

#include "audit/approval_store.h"
#include "logger/clients.h"
#include "logger/log_file.h"
#include "logger/notify.h"

struct logger {
	struct log_file log;
	struct syslog_sink syslog;
	struct clients clients;
	struct approval_store refusals, grants;
	struct notify_queue *notify_queues;
	size_t notify_queue_count;
};

/* Serves until no connection is left. */
void logger_serve(struct logger *logger, int listen_fd);

/* Each returns a negative errno if the connection is to be closed. */
int request_handle(struct logger *logger, struct client *client, const struct message *request);
/* A client has one request open at a time, so only one that does not read lacks room for this. */
int client_answer(struct client *client, enum logger_message type, const struct buf *body);
int client_answer_failure(struct client *client, int result, const struct error *err);

/*
 * The record that the client's fields make, with the logger's own in front. NULL if the event is
 * not this client's to write, or not now.
 */
json_t *event_accept(const struct client *client, json_t *fields);
/* Moves a client's command on past a record from event_accept(). */
void event_advance(struct client_progress *progress, const json_t *record, uint32_t flags);
/* Whether no later record of the same client is sure to follow. */
bool event_is_last(const json_t *record);

/* Takes the client's record in hand as far as syslog allows, and answers once it is through. */
int append_continue(struct logger *logger, struct client *client);
/* For a record that a logger has written and was killed before it had answered. */
void append_repeat(struct logger *logger, struct client *client);
/* Gives an abandoned client, whose command has started, its `end` to write. */
void append_lost_end(struct client *client);

/* Adds a client without a connection if this note of sbsh 0.1 shows a `start` and no `end`. */
void released_note_adopt(struct clients *clients, int fd, const char *id);
