#include "monitor/backend.h"

#include <sys/param.h>
#include <unistd.h>

#include "base/fd.h"

/* uid and gid are the agent's on the host. */
static int join_session(struct monitor *monitor, uid_t uid, gid_t gid, struct error *err)
{
	const struct monitor_host *host = monitor->host;
	const struct monitor_config *config = &monitor->config;
	const struct logger_binding binding = { .role = LOGGER_SESSION, .user = config->user };
	auto_close int logger_fd =
		config->keeps_session ? logger_connect(host->log_path, &binding, err) : -1;
	const struct session_request request = {
		.user = config->user,
		.account = monitor->account,
		.writer_uid = uid,
		.writer_gid = gid,
		.entered_dir = host->enters_workspace ? config->workspace : NULL,
		.name = config->keeps_session ? monitor->resources.session_name : NULL,
		.dir_name = monitor->resources.session_dir,
		.own_dir = host->sessions_dir,
		.owner = host->session_owner,
		.is_ahead = monitor->resources.parks,
		.config_fd = monitor->runner_config_fd,
		.logger_fd = logger_fd,
		.log_path = host->log_path,
	};

	if (config->keeps_session)
		cgroup_home_forbid_swap(&host->cgroups);
	return config->has_session ? session_join(&request, &monitor->resources.session, err) : 0;
}

/* What the account's sessions hold already is taken off the command's memory. */
static struct limits command_limits(const struct monitor *monitor)
{
	struct limits limits = monitor->config.limits;

	limits.memory.value -= MIN(monitor->resources.session.bytes_kept, limits.memory.value / 2);
	return limits;
}

static int plan_namespace(struct monitor *monitor, const char *account_cgroup, struct error *err)
{
	(void)err;
	cgroup_plan(&monitor->host->cgroups, account_cgroup, monitor->log.id,
	            &monitor->resources.cgroup);
	return 0;
}

/* The runner makes the container itself. */
static int build_namespace(struct monitor *monitor, int workspace_fd, struct error *err)
{
	(void)workspace_fd;
	TRY(join_session(monitor, monitor->account.uid, monitor->account.gid, err));

	const struct limits account = cgroup_account_limits(&monitor->config.limits);
	const struct limits limits = command_limits(monitor);

	return cgroup_create(&monitor->resources.cgroup, &limits, &account, err);
}

static int plan_docker(struct monitor *monitor, const char *account_cgroup, struct error *err)
{
	struct docker *docker = &monitor->resources.docker;
	int driver = docker_plan(docker, monitor->log.id, monitor->runner_config_fd, err);

	TRY(driver);
	docker_cgroup_plan(docker, (enum cgroup_driver)driver, account_cgroup);
	return 0;
}

/* The session is for the ids that the container has on the host, which only its start reveals. */
static int build_docker(struct monitor *monitor, int workspace_fd, struct error *err)
{
	struct command_resources *resources = &monitor->resources;
	struct docker *docker = &resources->docker;
	const struct limits account = cgroup_account_limits(&monitor->config.limits);

	TRY(docker_cgroup_prepare(docker, &account, err));
	TRY(docker_start(docker, err));
	TRY(join_session(monitor, docker->init.uid, docker->init.gid, err));

	const struct limits limits = command_limits(monitor);
	const struct docker_mounts mounts = { monitor->account, workspace_fd,
		                              resources->session.tree_fd, resources->proxy_fd };
	auto_buf struct buf memory = { 0 };

	TRY(cgroup_borrow(docker->init.pid, &limits, &account, &resources->cgroup, err));
	pack_u64(&memory, limits.memory.value);
	if (limits.memory.value < monitor->config.limits.memory.value)
		TRY(docker_ask(docker, DOCKER_LIMIT_MEMORY, &memory, err));
	/* Without root, Docker has mounted all there is. */
	return geteuid() == 0 ? docker_mount(docker, &mounts, err) : 0;
}

static bool check_docker(struct monitor *monitor, enum monitor_message question)
{
	return docker_ask(&monitor->resources.docker,
	                  question == MONITOR_CHECK_IMAGE ? DOCKER_CHECK_IMAGE
	                                                  : DOCKER_CHECK_MEMORY,
	                  NULL, &(struct error){ 0 }) > 0;
}

static void stop_docker(struct monitor *monitor)
{
	docker_stop(&monitor->resources.docker);
}

const struct backend_ops backend_ops[BACKEND_COUNT] = {
	[BACKEND_NAMESPACE] = { .plan = plan_namespace, .build = build_namespace },
	[BACKEND_DOCKER] = { plan_docker, build_docker, check_docker, stop_docker },
};
