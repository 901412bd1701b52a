/*
 * What the processes of one command say to each other:
 *
 *     client          supervisor          runner           init
 *        |                |                  |--- RULES --->|
 *        |                |                  |-EXPECTED_ENV>|   only when parking
 *        |                |<----- READY -----|<--- READY ---|   only when parking
 *        |--- REQUEST --->|----- REQUEST --->|-- COMMAND -->|
 *        |                |<--- ACCEPTED ----|<- ACCEPTED --|   or REFUSED, or FAILED
 *        |          writes `start`           |              |
 *        |                |------- GO ------>|----- GO ---->|
 *        |--- SIGNAL ---->|----- SIGNAL ---->|--- SIGNAL -->|
 *        |                |<- EXEC, EXIT ----|<- EXEC, EXIT-|
 *        |                |<---- OUTPUT -----|              |
 *        |                |------ STOP ----->|              |
 *        |                |<--- FINISHED ----|<- FINISHED --|
 *        |           writes `end`
 *        |<--- ANSWER ----|
 *
 * Where a script keeps the container (supervisor/kept.h), RETURNED takes the place of FINISHED and
 * ANSWER. The client then sends ADMITTED and its next REQUEST on the same connection, or
 * SCRIPT_END.
 *
 * Each x_unpack() says whether the message was well formed. Strings borrow from the message; lists
 * are the caller's to free either way.
 */
#pragma once

#include "wire/channel.h"

/* Raise it when REQUEST or ANSWER changes: sbsh may be newer than the sbshd that is running. */
#define WIRE_VERSION 1
#define REQUEST_BYTES_MAX (2UL * 1024 * 1024)

enum message_type {
	MESSAGE_REQUEST = 1, /* struct request, with the caller's three descriptors, and perhaps a
	                        shell state */
	MESSAGE_ANSWER,      /* struct answer */
	MESSAGE_SIGNAL,      /* A number. */
	MESSAGE_RULES,       /* A packed ruleset, or its options with a file that has its index. */
	MESSAGE_COMMAND,     /* struct command */
	MESSAGE_ACCEPTED,    /* AppArmor label and directory. Init adds streams, a runner the
	                        environment. */
	MESSAGE_REFUSED,     /* struct answer */
	MESSAGE_FAILED,      /* struct answer */
	MESSAGE_GO,
	MESSAGE_STOP,
	MESSAGE_EXEC,         /* struct exec_report */
	MESSAGE_EXIT,         /* struct exit_report */
	MESSAGE_OUTPUT,       /* struct output_report */
	MESSAGE_FINISHED,     /* struct outcome */
	MESSAGE_SHELL_STATE,  /* A packed shell state, from init to the runner, before FINISHED. */
	MESSAGE_ENTER,        /* The workspace. Under Docker it comes before RULES. */
	MESSAGE_EXPECTED_ENV, /* A struct command without its line, or nothing. */
	MESSAGE_READY,        /* Also from a parked supervisor to sbshd. */
	MESSAGE_PARK_REQUEST, /* struct park_request, from a supervisor to sbshd. */
	MESSAGE_CLIENT,       /* From sbshd to a parked supervisor, with the client's socket. */
	MESSAGE_SECRETS,      /* NAME=value for each, from the supervisor to a new runner. */
	MESSAGE_NOTICE,       /* Lines for the caller's terminal, from init to the runner. */
	/* For a script's kept container. */
	MESSAGE_RETURNED, /* struct outcome; to the client, struct answer. */
	MESSAGE_ADMIT,    /* As REQUEST, but to be checked and not run. */
	MESSAGE_ADMITTED, /* The policy's digest and the hidden paths, as they are now. */
	MESSAGE_SCRIPT_END,
	/* For a line that leaves jobs (supervisor/background.h). FINISHED follows when they end. */
	MESSAGE_DETACHED, /* struct outcome. The runner adds its output. To sbshd, only a socket. */
	MESSAGE_REVIEW,   /* Over that socket: why the account is refused, and its terms. */
	/* For what is kept between an account's commands (supervisor/warm.h). */
	MESSAGE_HIDE_CACHE, /* To sbshd: its id and how long to keep it, with a struct hide_cache.
	                     */
	MESSAGE_VIEW, /* A mount. To sbshd, with its cache's id and its key. To a runner, a socket.
	               */
};

/* All of it is the caller's claim. */
struct request {
	uint32_t version;
	const char *line;
	struct strv args; /* $0, $1 and so on. */
	struct strv env;
	const char *origin;
	const char *remote;
	const char *session;
	/* These are sent only if one is set. */
	const char *key;  /* Of an SSH login, or "". */
	uint32_t columns; /* 0 unless standard output is a terminal. */
	uint32_t rows;
};

struct answer {
	uint32_t status;
	const char *reason;  /* For the record. */
	const char *message; /* For the caller: whole "sbsh: " lines, or nothing. */
};

#define STREAM_COUNT 3

enum stream_kind {
	STREAM_PIPE,
	STREAM_NULL,
	STREAM_TERMINAL,
	STREAM_AS_STDOUT, /* Standard error shares standard output's pipe. */
};

struct command {
	const char *line;
	struct strv args;
	struct strv env;
	uint32_t streams[STREAM_COUNT];
	struct bytes shell_state; /* Packed; empty for a line that stands alone. */
	/* Not sent: init's own choices. */
	bool is_login;
	const char *script; /* A file that bash reads in place of the line, or NULL. */
};

struct exec_report {
	uint32_t pid;
	uint32_t ppid;
	bool allowed;
	bool listed;
	bool unverified; /* Read from the call, and not from the loaded program. */
	const char *path;
	const char *rule;
	const char *approval; /* The id of its grant or its refusal; NULL or "" for none. */
	struct strv argv;
};

struct exit_report {
	uint32_t pid;
	uint32_t status;
};

struct output_report {
	uint32_t stream; /* 1 or 2; or 0, for input that the command has read. */
	struct bytes data;
};

enum ending {
	ENDING_EXIT,
	ENDING_SIGNAL,
	ENDING_TIMEOUT,
	ENDING_MEMORY,
	ENDING_HANG_UP,
	ENDING_STOPPED,
	ENDING_FAILED,
	ENDING_LOST,
	ENDING_COUNT,
};

struct outcome {
	uint32_t status;
	uint32_t ending;
	uint64_t cpu_us;
	uint64_t peak_memory;
	uint64_t not_captured;
	uint32_t signs;      /* Of enum sign, in policy/hint.h. */
	bool ended_jobs;     /* The line left processes, which end with it. */
	bool only_init_left; /* So the caller need not wait while the kernel clears up. */
};

void request_pack(const struct request *request, struct buf *out);
bool request_unpack(const struct message *message, struct request *ret_request);
void request_free(struct request *request);

int answer_send(struct channel *channel, enum message_type type, const struct answer *answer);
/* Sends status 125, with reason as the message too. */
int failure_send(struct channel *channel, enum message_type type, const char *reason);
bool answer_unpack(const struct message *message, struct answer *ret_answer);

/* The signal's number if it is one that a caller may send, else 0. */
int signal_unpack(const struct message *message);
/* Those signals, ending in 0. */
extern const int forwarded_signals[];
/* SIGTSTP and SIGCONT pass too, but end at the runner: the caller has left its terminal, or is
 * back. */
bool signal_is_job_control(int number);

void command_pack(const struct command *command, struct buf *out);
int command_send(struct channel *channel, const struct command *command);
bool command_unpack(const struct message *message, struct command *ret_command);
void command_free(struct command *command);

int exec_report_send(struct channel *channel, const struct exec_report *report);
bool exec_report_unpack(const struct message *message, struct exec_report *ret_report);

int exit_report_send(struct channel *channel, const struct exit_report *report);
bool exit_report_unpack(const struct message *message, struct exit_report *ret_report);

void output_report_pack(const struct output_report *report, struct buf *out);
int output_report_send(struct channel *channel, const struct output_report *report);
bool output_report_unpack(const struct message *message, struct output_report *ret_report);

int outcome_send(struct channel *channel, const struct outcome *outcome);
int outcome_send_returned(struct channel *channel, const struct outcome *outcome);
/* fd is -1 for none. */
int outcome_send_detached(struct channel *channel, const struct outcome *outcome, int fd);
bool outcome_unpack(const struct message *message, struct outcome *ret_outcome);
/* The outcome of a process that ended with this status from wait(). */
struct outcome outcome_of_wait(int wait_status);
