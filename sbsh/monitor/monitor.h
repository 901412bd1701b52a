/*
 * The monitor does for one supervisor what needs root. Under sbshd it is a process of its own;
 * elsewhere the supervisor calls it directly. See supervisor/monitor_client.h for that side.
 *
 * A supervisor is trusted only until monitor_client_seal(), which it calls before it unpacks the
 * agent's request. From then on it can name no account, path or setting. docs/security.md has
 * what each side of the seal can still reach.
 */
#pragma once

#include "audit/logger_connect.h"
#include "monitor/command_resources.h"

enum monitor_message {
	MONITOR_BIND_LOG = 200, /* A user or "", and any log_share. No answer. */
	MONITOR_ORDER,          /* struct monitor_config. No answer. */
	MONITOR_SWEEP,          /* Finishes the work of monitors that were killed. */
	MONITOR_SEAL,           /* No answer. */
	MONITOR_CONNECT_LOG,    /* Gives a connection to the logger, for that user and the id. */
	MONITOR_PLAN,           /* Writes the cleanup list. */
	MONITOR_START_PROXY,    /* Gives the socket to it. */
	MONITOR_BUILD, /* struct build_request. Gives the cgroup's directories, the bytes kept,
	                 and sockets to the runner and any keeper. */
	MONITOR_CHECK_IMAGE, /* Tells whether Docker's image is still the one planned. */
	MONITOR_STOP_PROXY,
	MONITOR_STOP_RUNNER,
	MONITOR_EMPTY,
	MONITOR_CHECK_MEMORY, /* Tells whether Docker saw a process killed at the limit. */
	MONITOR_REMOVE, /* Once the logger has the command's last record. The id is then a new one.
	                 */
	MONITOR_DONE,   /* The answer to each. */
	MONITOR_FAILED, /* In its place: an errno and a text. */
};

enum monitor_stage {
	STAGE_NEW = 1,
	STAGE_IDLE = 2, /* The log is bound. */
	STAGE_PLANNED = 4,
	STAGE_BUILT = 8,
	STAGE_EMPTY = 16,
};

struct monitor {
	const struct engine *engine;
	bool is_sealed;
	bool is_spent; /* It has planned since the seal. */
	enum monitor_stage stage;
	int state_fd;
	int cleanup_list_fd; /* Keeps a sweep away while things may still be made. */
	char user[LOGGER_USER_SIZE];
	struct logger_binding log_binding; /* Its id is that of the next or current container. */
	struct monitor_config config;
	struct command_resources resources;
};

struct reply {
	struct buf body;
	struct fd_list fds;
};

void reply_free(struct reply *reply);

#define auto_reply __attribute__((cleanup(reply_free)))

/* It must not be moved afterwards. */
void monitor_init(struct monitor *monitor, const struct engine *engine);
/* -EPROTO for a request that is malformed or out of turn. */
int monitor_handle(struct monitor *monitor, const struct message *request, struct fd_list *fds,
                   struct reply *reply, struct error *err);
/* Ends and removes what the supervisor has left. If that fails, a sweep is due. */
int monitor_finish(struct monitor *monitor);
void monitor_free(struct monitor *monitor);

static inline bool monitor_answers(uint32_t type)
{
	return type != MONITOR_BIND_LOG && type != MONITOR_ORDER && type != MONITOR_SEAL;
}
