/*
 * The records that wait for an account's `notify` program. sbsh-notify fetches them one at a time,
 * and those for which it has no time are folded into a count.
 */
#pragma once

#include "audit/record.h"

struct client;
struct logger;

struct notify_queue {
	struct notify_queue *next;
	char *user;
	char *program;
	json_t *records;     /* An array, oldest first. */
	uint64_t next_start; /* Before this, no further supervisor is told to start sbsh-notify. */
};

/* Queues the record that the client has just written, if it is an ask, a refusal or a limit. */
void notify_offer(struct logger *logger, const struct client *client);
/* Whether the client is to start sbsh-notify, since records wait and nothing fetches them. */
bool notify_needs_start(struct logger *logger, const struct client *client);
