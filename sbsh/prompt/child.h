/* The process of sbsh-editor, which is trusted no more than the agent. */
#pragma once

#include "base/error.h"
#include "wire/editor.h"

struct child {
	struct channel channel; /* Its descriptor is -1 once the child has gone. */
	int pidfd;
	int ending_fd; /* Readable while SIGHUP or SIGTERM is pending. */
};

/* Call child_stop() whatever the result. */
int child_start(const char *term, struct child *ret_child, struct error *err);
/* As editor_message_wait(), but gives up with -EINTR if the prompt is told to end. */
int child_hear(struct child *child, struct bytes *ret_body);
/* Returns the signal that had already killed the child, or 0. */
int child_stop(struct child *child);
