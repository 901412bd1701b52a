/* The ways in which sshd, su and agents' clients start a login shell. */
#pragma once

#include "base/error.h"
#include "base/strv.h"

enum action {
	ACTION_PROMPT,
	ACTION_LINE,
	ACTION_PREFIX,
	ACTION_HELP,
	ACTION_VERSION,
};

struct invocation {
	enum action action;
	char *line;
	struct strv args;
};

/* Call invocation_free() whatever the result. */
int invocation_parse(int argc, char **argv, struct invocation *ret_invocation, struct error *err);
void invocation_free(struct invocation *invocation);
