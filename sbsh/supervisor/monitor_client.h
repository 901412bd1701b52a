/* A supervisor's way to its warden: monitor/monitor.h. */
#pragma once

#include "audit/log.h"
#include "monitor/monitor.h"

struct link {
	const struct engine *engine;
	bool is_remote;
	bool warden_is_sealed;
	int root_fd;            /* The means to have another warden, until link_seal(). */
	struct channel channel; /* Under sbshd. */
	struct warden own;      /* Elsewhere. */
};

/*
 * Under sbshd it takes over engine->root_fd, and has root start a warden. A failure shows at the
 * first question. The link must not be moved.
 */
void link_open(struct link *link, const struct engine *engine);
/* Leaves the warden, and has root start another. */
void link_renew(struct link *link);
void link_close(struct link *link);

#define auto_link __attribute__((cleanup(link_close)))

/* body and reply may be NULL. The caller frees the reply whatever the result. */
int link_ask(struct link *link, enum warden_message type, const struct buf *body,
             struct reply *reply, struct error *err);
/* For those that give one descriptor, and take a text or NULL. */
int link_fetch(struct link *link, enum warden_message type, const char *text, struct error *err);
/* For those that take nothing. Returns the answer, if there is one, and false on a failure. */
bool link_tell(struct link *link, enum warden_message type);

/*
 * Gives up the warden's trust and the right to read root's files. Call it before reading anything
 * of the agent's. It does not return if it fails.
 */
void link_seal(struct link *link);
/* Does the slow part of link_seal() ahead of time. Only link_renew() undoes it. */
void link_prepare_seal(struct link *link);

/* With a user, the records count against that account's share, and ret_places_fd is set. */
int link_open_log(struct link *link, const char *user, struct audit_log **ret_log,
                  int *ret_places_fd, struct error *err);
