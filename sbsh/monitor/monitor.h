/*
 * The warden does for one supervisor what needs root. Under sbshd it is a process of its own;
 * elsewhere the supervisor calls it directly. See supervisor/monitor_client.h for that side.
 *
 * A supervisor is trusted only until link_seal(), which it calls before it unpacks the
 * agent's request. From then on it can name no account, path or setting. docs/security.md has
 * what each side of the seal can still reach.
 */
#pragma once

#include "monitor/command_resources.h"

enum warden_message {
	WARDEN_OPEN_LOG = 200, /* A user or "". Gives the log and its head; for a user, also the
	                          share and the places. */
	WARDEN_ORDER,          /* struct order. No answer. */
	WARDEN_ADOPT,          /* An id. Gives its note, if that is abandoned. */
	WARDEN_SEAL,           /* No answer. */
	WARDEN_REOPEN_LOG,     /* Gives the file that has the log's name now. */
	WARDEN_PLAN,           /* Gives a new id, and its note. */
	WARDEN_START_PROXY,    /* Gives the socket to it. */
	WARDEN_BUILD,          /* struct occasion. Gives the cgroup's directories, the bytes kept,
	                          and sockets to the runner and any keeper. */
	WARDEN_CHECK_IMAGE,    /* Tells whether Docker's image is still the one planned. */
	WARDEN_STOP_PROXY,
	WARDEN_STOP_RUNNER,
	WARDEN_EMPTY,
	WARDEN_CHECK_MEMORY, /* Tells whether Docker saw a process killed at the limit. */
	WARDEN_REMOVE,
	WARDEN_FORGET,
	WARDEN_DONE,   /* The answer to each. */
	WARDEN_FAILED, /* In its place: an errno and a text. */
};

enum warden_stage {
	STAGE_NEW = 1,
	STAGE_IDLE = 2, /* The log is open. */
	STAGE_PLANNED = 4,
	STAGE_BUILT = 8,
	STAGE_EMPTY = 16,
	STAGE_REMOVED = 32,
};

struct warden {
	const struct engine *engine;
	bool is_sealed;
	bool is_spent; /* It has planned since the seal. */
	enum warden_stage stage;
	int state_fd;
	int note_fd; /* Keeps a sweep away while things may still be made. */
	struct order order;
	struct works works;
};

struct reply {
	struct buf body;
	struct fd_list fds;
};

void reply_free(struct reply *reply);

#define auto_reply __attribute__((cleanup(reply_free)))

/* It must not be moved afterwards. */
void warden_init(struct warden *warden, const struct engine *engine);
/* -EPROTO for a request that is malformed or out of turn. */
int warden_handle(struct warden *warden, const struct message *request, struct reply *reply,
                  struct error *err);
void warden_free(struct warden *warden);

static inline bool warden_answers(uint32_t type)
{
	return type != WARDEN_ORDER && type != WARDEN_SEAL;
}
