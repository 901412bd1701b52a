/* What all commands of one sbshd, or one agent-sandbox, have in common. */
#pragma once

#include "container/cgroup.h"
#include "supervisor/rules_cache.h"

struct engine {
	struct policy *policy;
	struct rules_cache *rules_cache; /* sbshd's; otherwise NULL. */
	char *log_path;                  /* Absolute. */
	char *patch_path; /* Canonical, or NULL. An agent that removed it would spoil the patch. */
	struct cgroup_home cgroups;
	int park_request_fd; /* To sbshd, for parking; -1 where there is none. */
	int root_fd;         /* To sbsh-root; -1 where there is none. */
	/* Root chose the workspace, so the account need not be able to reach it from above. */
	bool root_enters_workspace;
	/* These three are agent-sandbox's, and borrowed. */
	const char *sessions_dir;
	const char *session;
	pid_t session_owner; /* For an unnamed run: the session ends with this process. */
};
