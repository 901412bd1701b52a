/* Root's part in a session: its directory, its socket, and starting its process. */
#pragma once

#include "base/spawn.h"
#include "wire/channel.h"

struct session_request {
	const char *user;
	struct user_ids account;
	uid_t writer_uid; /* The agent's ids on the host, which Docker may have remapped. */
	gid_t writer_gid;
	const char
		*entered_dir; /* A workspace that the account may not reach from above, or NULL. */
	const char *name;     /* NULL for a session that lasts one command. */
	const char *dir_name;
	const char *own_dir; /* Where agent-sandbox keeps sessions. NULL under sbshd. */
	pid_t owner;         /* The process whose end ends the session, or 0. */
	bool is_ahead;       /* No command has come yet, so no named session is started. */
	int config_fd;
	int logger_fd;
	const char *log_path;
};

struct session_grant {
	int fd; /* The connection, for the supervisor. */
	int tree_fd;
	uint64_t bytes_kept; /* What the account's sessions hold. It counts against the command. */
};

#define SESSION_GRANT_NONE ((struct session_grant){ .fd = -1, .tree_fd = -1 })

/*
 * Gets the mounts for a container, and makes the session busy unless the request is ahead. Call
 * session_grant_close() whatever the result.
 */
int session_join(const struct session_request *request, struct session_grant *grant,
                 struct error *err);
void session_grant_close(struct session_grant *grant);
