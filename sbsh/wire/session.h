/* How sbsh-session is started and found, and what it is asked. */
#pragma once

#include "base/spawn.h"

#define SESSION_DIR_DIGITS 32 /* Of the hash that names a session's directory. */
#define SESSION_PATIENCE_MS 120000
/* In the session's directory, on which the session holds flock() for as long as it runs. */
#define SESSION_SOCKET "socket"

enum {
	SESSION_FIRST_FD = SPAWN_FIRST_FD, /* The connection of the monitor that started it. */
	SESSION_DIFF_FD,                   /* The program sbsh-diff. */
	SESSION_MOUNTS_FD,                 /* Only where root started it. */
	SESSION_WORKSPACE_FD, /* Only for a workspace that the account may not reach from above. */
	/* The rest only under `writes = keep`. */
	SESSION_LISTENER_FD,
	SESSION_DIR_FD,
	SESSION_ACCOUNT_DIR_FD, /* Which holds the directories of all the account's sessions. */
	SESSION_OWNER_FD,       /* A pidfd, for an unnamed run of agent-sandbox. */
	SESSION_FD_END
};

#define SESSION_FD(list, name) (list)->fds[SESSION_##name##_FD - SPAWN_FIRST_FD]

/*
 * A monitor asks the first question, and hands the connection to its supervisor. The session closes
 * a connection when it leaves, or when a reservation goes stale. A session outlives an upgrade, so
 * these numbers never change.
 */
enum session_message {
	/*
	 * sbsh's version, the session's name, whether it is sbshd's, and the agent's uid and gid on
	 * the host, with the runner's config and a connection to the logger. Answered by GRANT with
	 * the tree of mounts, or FAILED.
	 */
	SESSION_RESERVE = 100,
	SESSION_SETTLE, /* The container is made, and looks at no file until it begins. */
	SESSION_BEGIN,  /* The command of a reservation has come. Answered by GRANT. */
	SESSION_RESERVE_AND_BEGIN, /* It has one answer. */
	SESSION_GRANT,             /* The bytes that the account's sessions hold. */
	SESSION_RETURNED, /* A line has ended, and its container goes on. Answered by DONE. */
	SESSION_RELEASE,  /* The command has ended, with any reason. Answered by DONE. Closing says
	                     that its mounts are gone. */
	SESSION_FAILED,   /* A text. */
	SESSION_YIELD,    /* From another session: leave, if idle and empty. Answered by DONE. */

	/* From sbshctl and agent-sandbox. Each is answered by DONE or FAILED. */
	SESSION_SAVE, /* DONE has the directory of the work. */
	SESSION_APPLIED,
	SESSION_RESET,
	SESSION_STOP, /* Save, and leave once idle. */
	SESSION_DONE, /* A status, lines for standard error, and perhaps changed_files. */

	/* Under `background = keep`. The first two are a supervisor's, and are answered by DONE. */
	SESSION_JOIN_LOOPBACK, /* As LOOPBACK_JOIN. The status is an errno. */
	/* max_jobs and the line, with wire/job_output.h. The status is the job's number, or 0. */
	SESSION_DETACH,
	SESSION_END_JOB, /* To a job's supervisor, unasked: the reason. */

	/* From a supervisor of agent-sandbox, about a struct hide_cache. */
	SESSION_GET_HIDE_CACHE, /* DONE has its descriptors, if any, and whether to PUT another. */
	SESSION_PUT_HIDE_CACHE, /* It may follow on that connection, and is not answered. */
};
