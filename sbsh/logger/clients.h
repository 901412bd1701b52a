/*
 * The logger's clients. What the next logger would need to know of each is copied to a file before
 * each record is written. So a client outlasts its connection if the logger is killed, until it
 * connects again or is abandoned.
 */
#pragma once

#include "logger/share.h"
#include "logger/syslog_sink.h"
#include "wire/channel.h"
#include "wire/logger.h"

/* What writing a record changes. */
struct client_progress {
	char id[RECORD_ID_SIZE]; /* Of the current command. */
	bool has_started;        /* The command has a `start` and no `end`. */
	bool is_over;            /* It has its last record, and no command of a script follows. */
	bool holds_slot;         /* It counts towards max_commands. */
	bool is_job;             /* It is still listed, and no longer counts. */
	uint64_t serial;         /* The client's number for its last record, */
	uint64_t seq;            /* the chain's, which is 0 if the record was left out, */
	uint64_t offset, len;    /* and its line in the log. */
	uint64_t not_in_syslog;  /* Records that the whole copy lacks, and no record has counted. */
	struct share_omissions omitted;
};

/* The file holds this as it is. */
struct client_state {
	uint32_t version; /* 0 marks a free place in the file. */
	uint32_t role;
	char bound_id[RECORD_ID_SIZE];
	char user[LOGGER_USER_SIZE];
	bool is_abandoned;
	bool may_return;   /* Its connection may have broken under it, and its id has been used. */
	uint64_t saved_at; /* In seconds since the epoch. */
	struct client_progress progress;
	struct client_progress previous; /* Holds instead if the log lacks progress.seq. */
	/* For `sbshctl ps`. */
	uint64_t admitted_us; /* Since the epoch. */
	uint64_t line_len;
	uint32_t pid;
	char line[LOGGER_LINE_SIZE];
};

struct client {
	struct client_state state;
	ssize_t file_index; /* -1 until it is first saved. */
	struct channel channel;
	bool is_bound;
	bool may_have_request; /* One has been received, perhaps, and not yet served. */
	uint64_t served_in;    /* The last round in which it was served. */
	struct share share;

	/* For a supervisor. */
	json_t *waits;  /* Its requests that wait for a person, by id. May be NULL. */
	bool was_woken; /* It has been sent LOGGER_WAKE, and has not consulted since. */
	char refused_in[RECORD_ID_SIZE]; /* The last command that had a refusal, */
	char killed[RECORD_ID_SIZE];     /* and the last that had a `kill` record. */
	char *notify; /* Its `notify` program, or the program that a notifier runs. May be NULL. */

	/* For a notifier. */
	bool awaits_record;
	bool is_behind;

	/* For `sbshctl approve`. */
	char *approver; /* NULL for the log's owner. */
	struct strv approver_groups;
	bool is_watching;

	/* The record in hand. It waits for room in syslog, and then until its outbox is empty. */
	json_t *record;
	uint64_t serial;
	uint32_t flags;
	bool is_sending;
	struct syslog_outbox outbox;
	int result;
	struct error error;
};

struct clients {
	int fd;
	struct client **items;
	size_t len;
	struct buf taken; /* A byte for each place in the file. */
};

/* Takes over fd, and reads the clients that an earlier logger left. The log ends at last_seq. */
int clients_load(struct clients *clients, int fd, uint64_t last_seq);
/* Takes over fd, which may be -1. */
struct client *clients_add(struct clients *clients, int fd);
/* The bound client, other than this one, that has the same role, user and id. Or NULL. */
struct client *clients_find_earlier(const struct clients *clients, const struct client *client);
int clients_save(struct clients *clients, struct client *client);
/* One that came back forgotten would repeat a record, or start its id again. */
bool client_is_remembered(const struct client *client);
/* Frees the client at this index, and its place in the file. */
void clients_remove(struct clients *clients, size_t index);
