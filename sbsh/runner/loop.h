/* The runner's work from the moment that init has accepted the line. */
#pragma once

#include "container/container.h"
#include "runner/handover.h"

struct run {
	struct channel supervisor;
	struct container container;
	struct capture capture;
	struct relay relay;
	struct handover handover;
};

/*
 * Passes messages on until the container is gone and its output delivered; sends the outcome. It
 * leaves the caller's streams alone until GO, since the command may yet go to another container.
 */
void run_loop(struct run *run, struct fd_list ends);
