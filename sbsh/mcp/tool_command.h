/* One command on behalf of a tool, with its input given and its output collected. */
#pragma once

#include "mcp/excerpt.h"
#include "client/client.h"

struct errand {
	const char *line;
	const struct bytes *input; /* NULL for /dev/null. */
	uint64_t timeout_ms;       /* 0 leaves it to the policy. */
	bool stops_at_max;         /* Whether output past out.max is of no use. */
	struct excerpt out;
	struct excerpt err;
	int status;
};

/* Fills in out, err and status. The command is hung up on if this process is killed. */
void errand_run(const struct client *client, struct errand *errand);
void errand_free(struct errand *errand);

#define auto_errand __attribute__((cleanup(errand_free)))
