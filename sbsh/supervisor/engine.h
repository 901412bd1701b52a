/* What all commands of one sbshd, or one agent-sandbox, have in common. */
#pragma once

#include "container/cgroup.h"
#include "policy/policy.h"

struct engine {
	struct policy *policy;
	char *log_path;   /* Absolute. */
	char *patch_path; /* Canonical, or NULL. An agent that removed it would spoil the patch. */
	struct cgroup_home cgroups;
	int init_fd;
	int park_request_fd; /* To sbshd, for parking; -1 where there is none. */
	int root_fd;         /* To the part of sbshd that is root: daemon/root.h. Or -1. */
	/* Root chose the workspace, so the account need not be able to reach it from above. */
	bool root_enters_workspace;
	/* These three are agent-sandbox's, and borrowed. */
	const char *sessions_dir;
	const char *session;
	pid_t session_owner; /* For an unnamed run: the session ends with this process. */
};

/* Sets all but the policy. Call it before forking, and engine_close() whatever the result. */
int engine_open(const char *log_path, struct engine *ret_engine, struct error *err);
void engine_close(struct engine *engine);
