/*
 * The supervisor's part in approvals: it puts what init and the proxy have refused to the logger,
 * which holds the grants, and keeps the requests that wait for a person.
 */
#pragma once

#include "audit/record.h"
#include "wire/approval.h"
#include "wire/logger.h"

struct job;

struct approvals {
	struct waiting_request {
		struct channel *sender;
		uint32_t number;
		char id[RECORD_ID_SIZE];
		json_t *subject;
		uint64_t deadline;
	} waiting[LOGGER_WAITING_MAX];
	size_t waiting_count;
	bool is_over;
	char refused_line[RECORD_ID_SIZE]; /* The id that the line check got last, or "". */
};

/* Call it before the configs are made. It makes the account's granted hosts reachable. */
void approvals_add_granted_hosts(struct job *job);

/* Takes an APPROVAL_REQUEST or an APPROVAL_WITHDRAW. */
int approvals_hear(struct job *job, struct channel *sender, const struct message *message,
                   struct error *err);
/* Answers the waiting requests that have been decided, or have run out of time. */
int approvals_advance(struct job *job, struct error *err);
uint64_t approvals_deadline(const struct job *job);
/* Refuses all that still waits, once the command is over. */
void approvals_finish(struct job *job);

/*
 * Gives an id to the record of a name or a port that the proxy has refused by itself. ret_advice,
 * which the caller frees, gets words for the agent.
 */
int approvals_note_host(struct job *job, const char *host, uint16_t port, json_t *record,
                        char **ret_advice, struct error *err);
/* Adds the id from the line check, if it has one, to a `refuse` record. */
void approvals_note_line(struct job *job, json_t *record);

/* Has sbsh-notify started, if the logger has asked for that. */
void approvals_start_notifier(struct job *job);
