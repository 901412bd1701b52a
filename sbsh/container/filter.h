/*
 * The seccomp filters, which libseccomp compiles when sbsh is built. The row X(PROXY, proxy) makes
 * FILTER_PROXY from proxy_rules() in filters/. A call that no rule names fails with ENOSYS.
 */
#pragma once

#include "base/error.h"

#define FILTERS(X) \
	X(CONTAINER, container) /* The allowlist, for init and all that it starts. */ \
	X(COMMAND, command)     /* On top of the allowlist: forbids what only init may do. */ \
	X(TRACED, traced)       /* The same, and every way to shed the gate. */ \
	X(EXPLAINED, explained) /* As TRACED, but a listener refuses the calls of debuggers. */ \
	X(RECORDED, recorded)   /* As COMMAND, and a listener hears of each exec. */ \
	X(COMMAND_SHARED, command_shared) /* As those four, and a listener hears of bind() and */ \
	X(TRACED_SHARED, traced_shared)   /* connect(), for the session's loopback. */ \
	X(EXPLAINED_SHARED, explained_shared) \
	X(RECORDED_SHARED, recorded_shared) \
	X(SUPERVISOR, supervisor) /* From COMMAND to here they only forbid. */ \
	X(DAEMON, daemon) \
	X(RUNNER, runner) \
	X(SESSION, session) \
	X(LOOPBACK, loopback) \
	X(LOGGER, logger) \
	X(DOCKER, docker) \
	X(EDITOR, editor) \
	X(MOUNTER, mounter) \
	X(SSH_AGENT, ssh_agent) \
	X(PROXY, proxy)

#define FILTER_ID(ID, name) FILTER_##ID,

enum filter {
	FILTERS(FILTER_ID)
};

/* Sets no_new_privs too. Threads and children that are started later inherit the filter. */
int filter_load(enum filter filter, struct error *err);
/* Loads a further filter, which has notifications. Returns their listener, or a negative errno. */
int filter_listen(enum filter filter);
