/*
 * The log owner's way to sbsh-logger. Each log has one logger, which listens in the log's state
 * directory. Whoever finds none running starts it, and it leaves with its last connection.
 */
#pragma once

#include "audit/id.h"
#include "wire/channel.h"
#include "wire/logger.h"

struct logger_binding {
	enum logger_role role;
	const char *user;        /* NULL for LOGGER_OWNER and LOGGER_DAEMON. */
	char id[RECORD_ID_SIZE]; /* A second connection with this id takes over from the first. */
	bool has_share_limit;    /* If not, the account's last limit holds. */
	uint64_t share_limit;
};

/* Each returns a bound connection, or a negative errno. Neither waits for an answer. */
int logger_connect(const char *log_path, const struct logger_binding *binding, struct error *err);
/* As LOGGER_OWNER. It creates nothing, and gives -ESRCH if no logger runs. */
int logger_connect_if_running(const char *log_path, struct error *err);

/* Has the command's `end` written, if it lacks one, as soon as its supervisor is not connected. */
int logger_abandon(const char *log_path, const char *id, int note_fd, struct error *err);
