/* The bash that runs the line: bash_prepare(), then bash_release() once the start is on record. */
#pragma once

#include <sys/types.h>

#include "init/streams.h"
#include "verdict/tracing.h"

struct bash {
	pid_t pid;    /* Also its process group and session. */
	int latch_fd; /* -1 for a preloaded bash, which is past its exec and held by the tracer. */
	int listener_fd; /* For init/listener.h, or -1. */
	bool is_gated;
};

/* Forks a child that confines itself and waits just before the exec. */
int bash_prepare(const struct command *command, const struct streams *streams, enum tracing tracing,
                 struct bash *ret_bash, struct error *err);
void bash_release(struct bash *bash);

/* Whether `bash -c` needs `--` before this line. */
bool bash_takes_for_option(const char *line);
