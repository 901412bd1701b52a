/*
 * The process of root's that stays with one session, and makes the mounts that need root:
 * wire/session_mounts.h. It reads no file, and takes no path of the host's from the session.
 */
#pragma once

#include "monitor/session.h"

/* Adds to fds, which are the session's, then starts it and serves it. Returns only on failure. */
int session_mounts_serve(const struct session_request *request, const struct spawn *session,
                         struct fd_list *fds, struct error *err);
