/* The session of one run of agent-sandbox. */
#pragma once

#include "supervisor/engine.h"

struct run_session {
	char *dir;
	char *name;
};

/* Sets the engine's session, which borrows from the result. */
void run_session_choose(struct run_session *ret_session, struct engine *engine);
/* Call it when the last command has ended. */
void run_session_end(const struct run_session *session);
void run_session_free(struct run_session *session);

#define auto_run_session __attribute__((cleanup(run_session_free)))
