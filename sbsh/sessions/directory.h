/*
 * What a session has on disk. Its directory lies in that of its account, under a hash of the
 * workspace and the name, and is locked with flock() while the session's process runs.
 */
#pragma once

#include "base/pack.h"
#include "sessions/control.h"

#define SESSION_ABOUT "about"     /* The name and the workspace. */
#define SESSION_WORK "work"       /* A directory: work/work.h. */
#define SESSION_USAGE "usage"     /* The bytes of memory that a live session holds. */
#define SESSION_JOBS "jobs"       /* How many a live session has. */
#define SESSION_LOSS "loss"       /* A line on work that was lost or set aside. */
#define SESSION_ASIDE "set-aside" /* In the name of a sibling: work that could not be read. */
#define SESSION_SCRATCH "scratch" /* Empty. Memory holds or held files that are never saved. */
#define SESSION_AGENT_HOME "home" /* A directory: session/save/agent_home.h. */
#define SESSION_LOCAL_SETTINGS "local-settings" /* session/save/local_settings.h. */
/* Two numbers, which differ while memory may hold changes that the disk lacks. */
#define SESSION_UNSAVED "unsaved"

enum session_counter {
	COUNTER_BEGUN, /* How often the session has become busy. */
	COUNTER_SAVED, /* The last of those times whose work is all saved. */
	COUNTER_COUNT
};

/* Where agent-sandbox keeps the caller's sessions. The caller frees it. NULL without a home. */
char *session_dir_of_caller(void);

/* The name of a session's directory. The caller frees it. */
char *session_dir_name(const char *workspace, const char *name);

/* Lists the sessions in an account's directory. user may be NULL. */
int session_dir_list(int account_dir_fd, const char *user, struct session_list *list);
/* Adds only the session in the directory of this name, if there is one. */
int session_dir_add(int account_dir_fd, const char *name, const char *user,
                    struct session_list *list);
/* Writes SESSION_ABOUT, unless that is there and whole. */
int session_dir_describe(int dir_fd, const struct session_entry *about);

/* Writes the file aside and renames it. */
int session_dir_put(int dir_fd, const char *name, const void *data, size_t len);
bool session_dir_has(int dir_fd, const char *name);
/* The line on lost work, or NULL. The caller frees it. */
char *session_dir_loss(int dir_fd, bool is_live);

/* For messages. The caller frees it. */
char *session_dir_path(int dir_fd);
/* What the saved work takes. */
uint64_t session_dir_bytes(int dir_fd);

bool session_dir_is_live(int dir_fd);
/* Returns a descriptor that holds the lock, or -EWOULDBLOCK if the session is live. */
int session_dir_lock(int dir_fd);
/* Removes the directory and all in it. The caller holds the lock. */
int session_dir_remove(int dir_fd);
