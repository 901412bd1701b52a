/*
 * The monitor does for one supervisor what needs root. Under sbshd it is a process of its own,
 * which calls monitor_handle() for each request and then monitor_finish(). agent-sandbox calls the
 * same two within its supervisor.
 */
#pragma once

#include "audit/logger_connect.h"
#include "container/cgroup.h"
#include "monitor/docker.h"
#include "monitor/session.h"
#include "wire/monitor.h"

/* What all monitors of one sbshd, or of one agent-sandbox, have in common. */
struct monitor_host {
	const char *log_path; /* Absolute. */
	struct cgroup_home cgroups;
	/* The rest is agent-sandbox's. Where root chose the workspace, the account need not reach
	 * it. */
	bool enters_workspace;
	const char *sessions_dir;
	pid_t session_owner;
};

enum monitor_stage {
	STAGE_NEW = 1,
	STAGE_IDLE = 2, /* It has its config, and no container. */
	STAGE_STARTED = 4,
};

/* All that is made for one container. */
struct command_resources {
	bool parks;               /* No command has come yet. */
	const char *session_name; /* These two last as long as MONITOR_START. */
	const char *session_dir;
	int cleanup_list_fd;
	struct cgroup cgroup;
	struct session_grant session;
	struct docker docker;
	pid_t proxy_pid;
	int proxy_fd; /* To the proxy, until the container has it. */
	pid_t runner_pid;
};

struct monitor {
	const struct monitor_host *host;
	enum monitor_stage stage;
	unsigned starts;
	struct monitor_config config;
	struct buf groups;
	struct user_ids account;
	int runner_config_fd;      /* A sealed memfd, which root passes on and never reads. */
	int rules_fd;              /* Likewise, or -1. */
	struct logger_binding log; /* Its id is the command's. */
	int state_fd;              /* The directory beside the log. */
	struct command_resources resources;
};

/* Opens each program that a monitor starts, so that an upgrade cannot swap one for another version.
 */
int monitor_pin_programs(struct error *err);

/* The monitor must not be moved afterwards. It lasts as long as its process. */
void monitor_init(struct monitor *monitor, const struct monitor_host *host);
/* -EPROTO for a request that is malformed or out of turn. It may take descriptors out of fds. */
int monitor_handle(struct monitor *monitor, const struct message *request, struct fd_list *fds,
                   struct reply *reply, struct error *err);
/* Ends and removes what the supervisor has left. A failure leaves the rest to a sweep. */
int monitor_finish(struct monitor *monitor);
