/* Whether a script's container stays for its next command, and what a prompt loses instead. */
#pragma once

#include "init/leftovers.h"

/* A zeroed struct reuse is that of a new container. */
struct reuse {
	bool is_kept;
	bool knows_jobs;    /* Bash remembers their statuses until a plain `wait`. */
	bool has_own_state; /* Such as a seed of RANDOM, which bash cannot print. */
};

/* How things stand after a line. */
struct line_end {
	const char *line;
	uint32_t flags; /* SHELL_STATE_* */
	bool lists_jobs;
	bool had_job; /* This bash has set $!. */
	bool wait_follows;
	bool is_saved;    /* The state is whole. */
	bool keeps_files; /* writes = keep */
	bool keeps_jobs;  /* background = keep */
	const struct leftovers *left;
};

void reuse_decide(struct reuse *reuse, const struct line_end *end);

/* What ends with a prompt's command, in words, or NULL. */
const char *line_end_losses(const struct line_end *end);
/* Whether the line was only there to start that, so that its success would mislead. */
bool line_end_loses_purpose(const struct line_end *end);
