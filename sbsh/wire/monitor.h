/* What a supervisor may ask of root. The table in monitor/monitor.c says when, and why it is safe.
 */
#pragma once

#include <limits.h>
#include <sys/types.h>

#include "base/contract.h"
#include "base/error.h"
#include "base/limits.h"
#include "policy/backend.h"
#include "wire/channel.h"

/* To sbsh-root, from sbsh-daemon or a supervisor that is not sealed. Neither is answered. */
enum root_message {
	ROOT_NEW_MONITOR = 190, /* With the socket that the monitor is to serve. */
	ROOT_STOP,              /* Root exits once every monitor has. */
};

enum monitor_message {
	/* struct monitor_config and its groups. If a command may run, with the runner's config and
	 * the rules. */
	MONITOR_CONFIG = 200,
	MONITOR_CONNECT_LOG, /* Gives a connection to the logger. */
	MONITOR_START_NOTIFIER,
	MONITOR_START_PROXY, /* Gives the socket to the proxy. */
	/*
	 * Whether to park, and the session's name and directory. Gives the cgroup's directories,
	 * the session's grant, and the sockets to the runner and to any session.
	 */
	MONITOR_START,
	MONITOR_CHECK_IMAGE, /* Tells whether the image's name still means the container's image. */
	MONITOR_CHECK_MEMORY, /* Tells whether the backend saw a process killed at the limit. */
	MONITOR_STOP,   /* enum monitor_stop. The answer comes when the processes have gone. */
	MONITOR_REMOVE, /* Stops all, and removes the cgroup or container. Send it after `end`. */
	MONITOR_DONE,   /* The answer to each but MONITOR_CONFIG. */
	MONITOR_FAILED, /* In its place: an errno and a text. */
};

enum monitor_stop {
	STOP_PROXY,
	STOP_RUNNER, /* Init dies with the runner, and the rest of the container with init. */
	STOP_ALL,
};

/* It is sent as it lies in memory, since both ends are of one build. */
struct monitor_config {
	char user[LOGIN_NAME_MAX]; /* Empty for the daemon's own records. */
	bool has_log_share;
	uint64_t log_share;
	char notify[NOTIFY_PATH_SIZE]; /* Empty for none. */
	uid_t notify_uid;
	gid_t notify_gid;
	/* The rest counts only where a command may run. */
	uid_t uid;
	gid_t gid;
	struct limits limits;
	enum backend backend;
	bool has_session;
	bool keeps_session;
	bool has_network;
	uid_t proxy_uid;
	gid_t proxy_gid;
	char workspace[PATH_MAX];
};

struct reply {
	struct buf body;
	struct fd_list fds;
};

static inline void reply_free(struct reply *reply)
{
	buf_free(&reply->body);
	fd_list_close(&reply->fds);
}

#define auto_reply __attribute__((cleanup(reply_free)))
