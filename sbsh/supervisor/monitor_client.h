/*
 * A supervisor's way to its monitor: monitor_client_open(), monitor_client_configure(),
 * monitor_client_seal(), and then any other request of wire/monitor.h.
 */
#pragma once

#include "audit/logger_client.h"
#include "policy/account.h"
#include "supervisor/engine.h"
#include "wire/monitor.h"

struct monitor;

struct monitor_client {
	const struct engine *engine;
	bool is_configured;
	/* Under sbshd: the socket to the monitor, and until the seal the means to have another. */
	bool is_remote;
	struct channel channel;
	int root_fd;
	/* Otherwise: the monitor within this process, and its monitor_handle(). */
	struct monitor *own;
	int (*handle)(struct monitor *own, const struct message *request, struct fd_list *fds,
	              struct reply *reply, struct error *err);
};

/*
 * For sbshd. It takes over engine->root_fd, and has root start a monitor. A failure shows at the
 * first request.
 */
void monitor_client_open(struct monitor_client *monitor, const struct engine *engine);
/* Leaves the monitor, and has root start another. */
void monitor_client_renew(struct monitor_client *monitor);
void monitor_client_close(struct monitor_client *monitor);

#define auto_monitor_client __attribute__((cleanup(monitor_client_close)))

/*
 * Sends the one request that a monitor trusts. It takes over both descriptors. Where no command may
 * run, they are -1 and account is NULL. A failure shows at the next request.
 */
void monitor_client_configure(struct monitor_client *monitor, const struct monitor_config *config,
                              const struct account *account, int runner_config_fd, int rules_fd);
/*
 * Gives up the means to have another monitor, those to fill the cache of rules, and the right to
 * read root's files. Call it before reading anything of the agent's. It does not return if it
 * fails.
 */
void monitor_client_seal(struct monitor_client *monitor);
/* Takes the page faults of monitor_client_seal() ahead of time, and changes nothing. */
void monitor_client_prepare_seal(void);

/* body and reply may be NULL. The caller frees the reply whatever the result. */
int monitor_client_ask(struct monitor_client *monitor, enum monitor_message type,
                       const struct buf *body, struct reply *reply, struct error *err);
/* For a request that gives one descriptor. */
int monitor_client_fetch(struct monitor_client *monitor, enum monitor_message type,
                         struct error *err);
/* For a request that tells yes or no. A failure is no. */
bool monitor_client_check(struct monitor_client *monitor, enum monitor_message type);
/* False if the monitor is out of reach. It then stops everything, on finding its socket closed. */
bool monitor_client_stop(struct monitor_client *monitor, enum monitor_stop what);
/* Sends MONITOR_REMOVE as the last request, and does not wait for a monitor of sbshd's. */
void monitor_client_leave(struct monitor_client *monitor);

/* It connects at its first request. The monitor client must not be moved. */
struct logger_client monitor_client_logger(struct monitor_client *monitor);
