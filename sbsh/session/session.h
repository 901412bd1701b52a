/*
 * sbsh-session: the process that holds one session's files (container/layer/layer.h), and gives
 * each container its mounts. wire/session.h has its messages. It has the ids that the agent has on
 * the host, in namespaces of its own.
 *
 * Its overlays last as long as the config that they were made from. When the session is idle they
 * forget what they have seen of the host, unless a watch vouches for it. While it is busy they can
 * only come to hide more.
 */
#pragma once

#include "audit/logger_client.h"
#include "container/hide/cache.h"
#include "container/layer/layer.h"
#include "container/runner_config.h"
#include "session/view/mirror.h"
#include "sessions/control.h"
#include "wire/session.h"

enum client_state {
	CLIENT_NEW,
	CLIENT_RESERVED,
	CLIENT_RUNNING,
	CLIENT_LEAVING, /* Its container is being taken apart. */
	CLIENT_AWAITING_END,
	CLIENT_AWAITING_SAVE,
	CLIENT_AWAITING_NO_JOBS, /* It is then closed, and its monitor asks again. */
	CLIENT_SEARCHING,        /* For hidden paths. */
	/* The rest are in a container. */
	CLIENT_INSIDE,
	CLIENT_AWAITING_DIFF,
	CLIENT_AWAITING_KILL,
	CLIENT_ANSWERED,
};

struct client {
	struct channel channel;
	enum client_state state;
	bool is_asking;
	struct message question;
	struct session_limits limits; /* Those of its command. */
	bool may_look;                /* Its container may be looking at files, or holding some. */
	struct changed_files changed; /* Since its command began, or was last told. */
	uint64_t awaited_save;
	uint32_t flags;       /* Of `sbsh diff`. */
	uint32_t job_id;      /* Once its command has become a job. */
	uint32_t awaited_job; /* Of `sbsh kill`. */
	pid_t answerer;       /* The child that sends its answer, or 0. */
};

struct save_process {
	pid_t pid; /* 0 for none. */
	struct channel channel;
	uint64_t serial;
};

struct save_result {
	int errnum;
	bool is_in_memory;
	bool is_outdated; /* Not even memory has the work as it is now. */
	struct error err;
};

struct saver {
	struct save_process running;
	struct save_process queued; /* It waits for the running one. */
	uint64_t started;           /* Serial numbers. */
	uint64_t finished;
	uint64_t next_save; /* A deadline. */
	unsigned kills;
	bool is_dirty;     /* The view may have changed since the last save began. */
	bool needs_rescan; /* A command has run since every file was looked at. */
	bool is_blank;     /* That save had no changes. */
};

struct storage {
	int disk_fd; /* These two are directories of work: work/work.h. */
	int memory_fd;
	int unsaved_fd; /* SESSION_UNSAVED. */
	uint64_t busy_periods;
	uint64_t mirror_id;
	char *owner_home;
	bool is_restored; /* Until then a save would wipe the saved work. */
	bool is_memory_only;
	bool has_synced_names;
	/* What became of the last save. */
	bool is_in_memory;
	bool is_outdated;
	bool is_full;
	char *failure; /* NULL if it worked. */
};

struct overlays {
	struct buf config; /* What they were made from; empty if there are none. */
	struct buf fixed;  /* The part of that in which even a busy session takes no difference. */
	bool is_outdated;  /* The next command of an idle session gets new ones. */
	bool has_dentries; /* They may have looked at the host since they last forgot. */
	int watch_fd; /* Of all the host's directories, since before they last forgot; or -1. */
	struct watch_backoff backoff;
	bool needs_no_watch; /* The host's tree is too small for one, or cannot have one. */
	bool has_copy;       /* The mirror has copied the workspace. */
};

struct background_job {
	uint32_t id;
	char *line;    /* As it is listed. */
	int output_fd; /* wire/job_output.h */
	uint64_t began_at;
	uint64_t ended_at;
	char *ending; /* NULL while it runs, and "" if it has ended by itself. */
	bool was_told_to_end;
};

struct jobs {
	struct background_job *items; /* Those that run, and the last few that have ended. */
	size_t len;
	uint32_t last_id;
};

struct loopback_hub {
	pid_t pid; /* 0 until a command needs it. */
	struct channel channel;
};

struct session {
	int fds[SESSION_FD_END]; /* -1 for each that the monitor has not passed. */
	int signal_fd;
	int account_watch_fd;
	int root_fd;
	/* The first request sets these two. The name is NULL until then. */
	struct session_entry about;
	uid_t account_uid;
	struct buf ids; /* The account's, with which root reads the host's files. */

	struct layer layer;
	struct overlays overlays;
	struct mirror *mirror;        /* NULL until the first overlays are mounted. */
	struct hide_cache hide_cache; /* Only held, for the supervisors of agent-sandbox. */
	struct watch_backoff hide_backoff;
	struct saver saver;
	struct storage storage;
	struct buf notice; /* Lines for the next command that ends. */
	struct logger_client log;
	struct client *clients;
	size_t client_count;
	struct jobs jobs;
	struct loopback_hub hub;

	struct session_limits limits; /* The last command's. */
	uint64_t published_bytes;
	bool is_busy;     /* Commands or jobs run. */
	bool is_attended; /* Commands run. Jobs alone do not put off keep_for. */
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
void clients_add(struct session *self, int fd, enum client_state state);
size_t clients_count(const struct session *self, enum client_state state);
/* Takes in what a readable client has sent. */
void clients_hear(struct client *client);
void clients_forget_closed(struct session *self);
/*
 * Credits the running commands with the files that have changed since the last call. Call it
 * whenever a command begins, with ending NULL, or ends. as_of is as for mirror_list_written().
 */
void clients_share_changes(struct session *self, const struct client *ending, uint64_t as_of);
/* To each supervisor this looks like a close, and its own close still tells of its mounts. */
void clients_revoke_reservations(struct session *self);
/* Two overlays must not share an upper layer, so the containers that have the last one go first. */
void clients_await_teardown(struct session *self);
bool clients_may_look(const struct session *self);
size_t clients_count_inside(const struct session *self);
void clients_close_inside(struct session *self);
/* For a child, which must keep no peer of the session's waiting. */
void clients_close_all(struct session *self);
void client_reply(struct client *client, uint32_t status, const char *lines);
/* Each answers, and closes the connection. */
void client_fail(struct client *client, const char *text);
void client_done(struct client *client, uint32_t status);

/* answers.c */
/* Answers the clients that are asking, and those whose save has finished. */
void answers_give(struct session *self);
void session_tell(struct session *self, const char *text);

/* inside.c */
void inside_on_diff(struct session *self, struct client *client);
void inside_send_diff(struct session *self, struct client *client);
void inside_on_sync(struct session *self, struct client *client);
void inside_on_reset(struct session *self, struct client *client);
void inside_on_jobs(struct session *self, struct client *client);
void inside_on_kill(struct session *self, struct client *client);

/* jobs.c */
/* Takes a SESSION_DETACH. Returns the job's number, or 0 at the limit. */
uint32_t jobs_add(struct session *self, struct client *client);
/* Asks the job's supervisor to end it. This and jobs_show() return false for an unknown number. */
bool jobs_end(struct session *self, uint32_t id, const char *reason);
void jobs_end_all(struct session *self, const char *reason);
void jobs_note_end(struct session *self, uint32_t id, const char *reason);
bool jobs_is_running(const struct session *self, uint32_t id);
size_t jobs_count_running(const struct session *self);
void jobs_list(const struct session *self, struct buf *out);
bool jobs_show(const struct session *self, uint32_t id, struct buf *out, struct buf *notes);

/* loopback.c */
void loopback_on_join(struct session *self, struct client *client);
void loopback_stop(struct loopback_hub *hub);

/* saver.c */
/* Each returns the serial number of a save that has all that the view has now. */
uint64_t saver_start(struct session *self);
/* It also looks for writes that no watch has reported. */
uint64_t saver_start_thorough(struct session *self, enum mirror_doubt when);
/* Call it when the running saver's channel is readable. */
void saver_hear(struct session *self);
void saver_wait(struct session *self);
/* Saves, and waits for that. */
void saver_flush(struct session *self);
void saver_cancel(struct session *self);
/* Call the first before the session counts as busy with the command. */
void saver_begin_command(struct session *self);
void saver_end_command(struct session *self);
/* When to call saver_start_thorough(). */
uint64_t saver_deadline(const struct session *self);

/* restore.c: restore_open() at the first request, and restore_work() once there is a view. */
int restore_open(struct session *self, struct error *err);
int restore_work(struct session *self, struct error *err);

/* scratch.c */
void scratch_mark_tmp(const struct session *self);
void scratch_mark_ignored(const struct session *self, int work_fd);
void scratch_tell_if_gone(struct session *self);

/* storage.c */
/* The line stays with the session until its work is applied or reset. */
void storage_note_loss(struct session *self, const char *text);
/* Call it before each command. */
void storage_follow_config(struct session *self, const struct session_config *config);
/* The directory that has the latest work. */
int storage_work_fd(const struct session *self);
uint64_t storage_bytes_max(const struct session_limits *limits);
void storage_mark_unsaved(struct session *self);
void storage_mark_saved(const struct session *self);
/* For the saver. is_complete says that no command was running when the changes were listed. */
void storage_save(const struct session *self, const struct mirror_changes *changes,
                  bool is_complete, struct save_result *ret_result);
void storage_note_result(struct session *self, const struct save_result *result);
int storage_adopt_applied(struct session *self, struct error *err);
/* Removes all that the session has on disk. */
void storage_drop(struct session *self);
void storage_close(struct session *self);

/* overlays.c */
/* Mounts or updates the overlays. begins says that the command has come. */
int overlays_prepare(struct session *self, const struct runner_config *config, bool begins,
                     struct error *err);
/* Returns false if only new overlays can show the host as it is. */
bool overlays_refresh(struct session *self);
void overlays_refresh_early(struct session *self);
/*
 * Dentries keep the space of files that the host has removed, so call the second once the first is
 * readable. It makes no new watch, since the host has probably not finished.
 */
int overlays_idle_watch_fd(const struct session *self);
void overlays_forget_early(struct session *self);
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
/* For an idle session: saves, and frees the session's name. */
void lifetime_leave(struct session *self, const char *why);
/* Drops the work and frees the name. Running commands keep their files. */
void lifetime_reset(struct session *self);
/* usage is NULL where it is unknown. */
void lifetime_record_drop(struct session *self, const char *why, const struct layer_usage *usage);
/* Acts on the end of the last running command, and on the clock. */
void lifetime_advance(struct session *self);
void lifetime_start_idling(struct session *self);
/* Whether jobs, and no command, keep the session busy. */
bool lifetime_has_only_jobs(const struct session *self);
/* The last thing that a session does. */
void lifetime_end(struct session *self);

/* siblings.c: the account's other sessions. */
/* Makes room for a new session, and describes it on disk. */
int siblings_admit(struct session *self, const struct runner_config *config, struct error *err);
void siblings_publish_usage(struct session *self);
/* Limits the session to what the others have left, and returns what they all hold. */
uint64_t siblings_share_memory(struct session *self);
