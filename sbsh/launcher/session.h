/* The session of one run of agent-sandbox. */
#pragma once

#include "launcher/options.h"
#include "local/local.h"

struct run_session {
	char *dir; /* That of all the caller's sessions. */
	char *name;
	const char *workspace; /* Canonical. */
	const struct options *options;
	const char *log_path;
	bool is_beside_log;
};

/* Sets the engine's session, which borrows from the result. Call run_session_free() whatever
 * happens. */
int run_session_choose(const struct options *options, const char *workspace, struct engine *engine,
                       struct run_session *ret_session, struct error *err);
/*
 * Call it when the last command has ended with this status. It writes the patch or offers the
 * changes, and ends an unnamed session. Returns the status to exit with.
 */
int run_session_finish(const struct run_session *session, int patch_fd, int status);
void run_session_free(struct run_session *session);

#define auto_run_session __attribute__((cleanup(run_session_free)))
