/*
 * sbsh-session: the process that holds one session's files (container/layer/layer.h), and gives
 * each container its mounts. wire/session.h has its messages. It has the ids that the agent has on
 * the host, in namespaces of its own.
 *
 * Its overlays last as long as the config that they were made from. Whenever the session is idle
 * they forget what they have seen of the host. While it is busy they can only come to hide more.
 */
#pragma once

#include "audit/logger_client.h"
#include "container/layer/layer.h"
#include "container/runner_config.h"
#include "session/view/mirror.h"
#include "wire/session.h"

enum client_state {
	CLIENT_NEW,
	CLIENT_RESERVED,
	CLIENT_RUNNING,
	CLIENT_LEAVING, /* Its container is being taken apart. */
	CLIENT_WAITING, /* For the session's end. */
};

struct client {
	struct channel channel;
	enum client_state state;
	bool is_asking;
	struct message question;
	struct session_limits limits; /* Those of its command. */
	bool may_look;                /* Its container may be looking at files, or holding some. */
};

struct overlays {
	struct buf config; /* What they were made from; empty if there are none. */
	struct buf fixed;  /* The part of that in which even a busy session takes no difference. */
	bool is_outdated;  /* The next command of an idle session gets new ones. */
	bool dentry_cache_stale;
	bool has_copy; /* The mirror has copied the workspace. */
};

struct session {
	int fds[SESSION_FD_END]; /* -1 for each that the monitor has not passed. */
	int signal_fd;
	char *name; /* These three are set by the first request. */
	bool is_sbshds;
	struct buf ids; /* The account's, with which root reads the host's files. */

	struct layer layer;
	struct overlays overlays;
	struct mirror *mirror; /* NULL until the first overlays are mounted. */
	struct logger_client log;
	struct client *clients;
	size_t client_count;

	struct session_limits limits; /* The last command's. */
	uint64_t published_bytes;
	bool is_busy;
	bool lost_client; /* A supervisor was killed, and its container may still be dying. */
	bool must_stop;   /* As soon as it is idle. */
	uint64_t idle_until;
	uint64_t next_usage_check;
	const char *why_leaving;
};

/* Whether it outlasts one command, and so has a directory. */
static inline bool session_is_kept(const struct session *self)
{
	return self->fds[SESSION_ACCOUNT_DIR_FD] >= 0;
}

/* clients.c */
void clients_add(struct session *self, int fd);
size_t clients_count(const struct session *self, enum client_state state);
/* Takes in what a readable client has sent. */
void clients_hear(struct client *client);
void clients_forget_closed(struct session *self);
/* To each supervisor this looks like a close, and its own close still tells of its mounts. */
void clients_revoke_reservations(struct session *self);
/* Two overlays must not share an upper layer, so the containers that have the last one go first. */
void clients_await_teardown(struct session *self);
bool clients_may_look(const struct session *self);
/* Each answers, and closes the connection. */
void client_fail(struct client *client, const char *text);
void client_done(struct client *client, uint32_t status, const char *lines);

/* answers.c */
void answers_give(struct session *self, struct client *client);

/* overlays.c */
/* Mounts or updates the overlays. begins says that the command has come. */
int overlays_prepare(struct session *self, const struct runner_config *config, bool begins,
                     struct error *err);
/* Returns false if only new overlays can show the host as it is. */
bool overlays_refresh(struct session *self);
void overlays_refresh_early(struct session *self);
/* Call it before each command, and before the session counts as busy with that. */
int overlays_begin_command(struct session *self, struct error *err);
/* The next command gets new overlays. These stay until then, for the work to be saved from. */
void overlays_invalidate(struct session *self);

/* mirroring.c */
/* Call the first after layer_mount(), and the second after layer_update(). */
int mirroring_attach(struct session *self, struct error *err);
int mirroring_update_hidden(struct session *self, struct error *err);
/* Brings in the host's changes. */
int mirroring_follow(struct session *self, struct error *err);
/* As mirror_sync(). */
int mirroring_sync(struct session *self, struct buf *out, struct error *err);
bool mirroring_has_changes(const struct session *self);
/* Call these around any other writing to the view, such as a restore. */
void mirroring_make_room(struct session *self);
void mirroring_fit(struct session *self);

/* lifetime.c */
bool lifetime_is_empty(const struct session *self);
/* From here on the session's name is free, though its running commands keep their files. */
void lifetime_leave(struct session *self, const char *why);
/* Acts on the end of the last running command, and on the clock. */
void lifetime_advance(struct session *self);
void lifetime_start_idling(struct session *self);
/* The last thing that a session does. */
void lifetime_end(struct session *self);

/* siblings.c: the account's other sessions. */
/* Makes room for a new session, and describes it on disk. */
int siblings_admit(struct session *self, const struct runner_config *config, struct error *err);
void siblings_publish_usage(struct session *self);
/* Limits the session to what the others have left, and returns what they all hold. */
uint64_t siblings_share_memory(struct session *self);
