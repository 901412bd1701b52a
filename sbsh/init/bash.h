/* The bash that runs the line: bash_prepare(), then bash_release() once the start is on record. */
#pragma once

#include <sys/types.h>

#include "init/streams.h"
#include "verdict/tracing.h"

struct bash {
	pid_t pid;    /* Also its process group. */
	int latch_fd; /* -1 for a preloaded bash, which is past its exec and held by the tracer. */
	int listener_fd; /* For init/listener.h, or -1. */
	bool is_gated;
	bool is_in_inits_session; /* Else it leads a session of its own. */
};

/* Forks a child that confines itself and waits just before the exec. */
int bash_prepare(const struct command *command, const struct streams *streams,
                 const struct ruleset *rules, struct bash *ret_bash, struct error *err);
void bash_release(struct bash *bash);

/* Whether `bash -c` needs `--` before this line. */
bool bash_takes_for_option(const char *line);
