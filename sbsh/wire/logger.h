/*
 * The messages of a connection to sbsh-logger. Only the log's owner can connect. The owner binds
 * the connection with the first message, and may then hand it to a process that it trusts less.
 */
#pragma once

#include "base/spawn.h"

#define LOGGER_NAME "sbsh-logger"   /* The program, and its user where root owns the log. */
#define NOTIFIER_NAME "sbsh-notify" /* Likewise. */

/* What sbsh-logger is started with, besides the log's path as its argument. */
enum {
	LOGGER_FD_LISTENER = SPAWN_FIRST_FD,
	LOGGER_FD_CLIENTS,
	LOGGER_FD_HEAD,
	LOGGER_FD_LOG,
	LOGGER_FD_REFUSALS, /* These two are as in audit/approval_store.h. */
	LOGGER_FD_GRANTS,
};

/* What a connection may do. logger/events.c has the events of each. */
enum logger_role {
	LOGGER_OWNER, /* Lists and stops commands. An idle connection keeps the logger running. */
	LOGGER_DAEMON,
	LOGGER_COMMAND,
	LOGGER_SESSION,
	LOGGER_LOGIN,
	LOGGER_APPROVER, /* A member of an `approvers` group. */
	LOGGER_NOTIFIER,
	LOGGER_ROLE_COUNT,
};

enum logger_message {
	/* struct logger_binding, with the log and any account's share file. No answer. */
	LOGGER_BIND = 400,
	/* max_commands, the supervisor's pid, the line's length and its start. Takes a slot. */
	LOGGER_ADMIT,
	/* A serial number, enum logger_flag, and the record. Gives a struct logger_receipt. */
	LOGGER_RECORD,
	LOGGER_LIST, /* An id or "". Gives the running command with the next higher id, if any. */
	/* An id, and who asks. The logger sends this on, empty, to that command's supervisor. */
	LOGGER_STOP,
	/* An id, whose supervisor will not connect again. For a command of sbsh 0.1, its note. */
	LOGGER_ABANDON,

	/* The answers. */
	LOGGER_DONE,
	LOGGER_FAILED,  /* An errno and a text. */
	LOGGER_ROTATED, /* Nothing was written. A new connection brings the logger the new file. */

	/*
	 * enum logger_flag, the id if the request waits already, when the policy was read, and the
	 * request's fields. Gives enum logger_outcome, and the id of the grant or the refusal.
	 */
	LOGGER_CONSULT,
	LOGGER_WAKE,   /* Unasked, to a supervisor: what waits may have been decided. */
	LOGGER_NARROW, /* A name and its groups. The role becomes LOGGER_APPROVER. */
	/* enum logger_list, and an id or "". Gives whether the next entry waits, and the entry. */
	LOGGER_LIST_APPROVALS,
	LOGGER_DECIDE, /* An id, the decision, its duration in ms, and who makes it. */
	/* The `notify` program, and whether to fold. Gives a record's line, once there is any. */
	LOGGER_NEXT_RECORD,
};

enum logger_outcome {
	OUTCOME_GRANTED,
	OUTCOME_WAITING,
	OUTCOME_REFUSED,
	OUTCOME_DECLINED, /* By a person. */
	OUTCOME_NOBODY_TO_ASK,
	OUTCOME_TOO_MANY_WAIT,
	OUTCOME_TOO_LONG,
	OUTCOME_TIMED_OUT, /* The supervisor's own finding. */
};

enum logger_list {
	LIST_REFUSALS,
	LIST_GRANTS,
	LIST_WATCHED, /* What waits. From now on the connection counts as a person to ask. */
};

enum logger_flag {
	LOGGER_CAN_RECONNECT = 1,
	LOGGER_KEEP_SLOT = 2, /* With an `end` that a script's next command follows. */
	LOGGER_NOTIFIES = 4,  /* The policy has `notify`. In LOGGER_RECORD, its path comes next. */
	LOGGER_PREVIEW = 8,   /* As in struct approval_request. */
	LOGGER_ONLY_REFUSE = 16, /* It is too late for a grant or a person. */
	LOGGER_ONLY_LOOK = 32,   /* Without a grant, no refusal is kept. */
};

#define LOGGER_WAITING_MAX 16 /* Requests of one account. */
#define LOGGER_SUBJECT_BYTES_MAX (64UL * 1024)
#define LOGGER_GRANT_MS_MAX (365ULL * 24 * 3600 * 1000)
#define LOGGER_USER_SIZE 256
#define LOGGER_LINE_SIZE 1024 /* Of a running command's line, as `sbshctl ps` shows it. */
