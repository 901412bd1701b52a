/* Requests that run commands get a process each, so that they overlap and can be cancelled. */
#pragma once

#include <poll.h>
#include <sys/types.h>

#include "mcp/rpc.h"
#include "mcp/tools.h"

#define WORKERS_MAX 64

struct worker {
	json_t *id; /* The request's id; NULL while the slot is free. */
	pid_t pid;
	int fd;
	struct buf answer;
};

/* Starts zeroed. */
struct workers {
	struct worker slots[WORKERS_MAX];
	size_t busy;
};

typedef void work_fn(const struct tool_context *context, const struct rpc_request *request,
                     struct buf *answer);

/* Appends an answer only if no worker can be had. */
void workers_start(struct workers *workers, work_fn *work, const struct tool_context *context,
                   const struct rpc_request *request, struct buf *answer);

/* Fills in what to poll; then workers_collect() appends the answers that are complete. */
/* Returns how many of the entries, from the first, need polling. */
size_t workers_watch(const struct workers *workers, struct pollfd ret_fds[WORKERS_MAX]);
void workers_collect(struct workers *workers, const struct pollfd fds[WORKERS_MAX],
                     struct buf *answers);

/* Ends the work on a request, which is then never answered. */
void workers_cancel(struct workers *workers, const json_t *id);
void workers_cancel_all(struct workers *workers);
