/* Whether a script's container stays for its next command, and what a prompt loses instead. */
#pragma once

#include "init/leftovers.h"

/* A zeroed struct keeping is that of a new container. */
struct keeping {
	bool is_kept;
	bool knows_jobs;    /* Bash remembers their statuses until a plain `wait`. */
	bool has_own_state; /* Such as a seed of RANDOM, which bash cannot print. */
};

/* How things stand after a line. */
struct line_end {
	const char *line;
	uint32_t flags; /* Of the carry. */
	bool lists_jobs;
	bool had_job; /* This bash has set $!. */
	bool wait_follows;
	bool is_saved;    /* The state is whole. */
	bool keeps_files; /* writes = keep */
	const struct leftovers *left;
};

void keeping_decide(struct keeping *keeping, const struct line_end *end);

/* What ends with a prompt's command, in words, or NULL. */
const char *keeping_losses(const struct line_end *end);
/* Whether the line was only there to start that, so that its success would mislead. */
bool keeping_defeats_line(const struct line_end *end);
