#include "monitor/command_resources.h"

#include <linux/capability.h>
#include <sys/wait.h>

#include "audit/files.h"
#include "base/fd.h"
#include "monitor/backend.h"
#include "monitor/cleanup_list.h"
#include "wire/runner.h"

int monitor_pin_programs(struct error *err)
{
	static const char *const programs[] = { "sbsh-init",    "sbsh-runner", "sbsh-proxy",
		                                "sbsh-session", LOGGER_NAME,   "sbsh-docker",
		                                "sbsh-mounter", "sbsh-diff" };

	for (size_t i = 0; i < ARRAY_LEN(programs); i++)
		TRY(spawn_pin(programs[i], err));
	return 0;
}

struct command_resources resources_none(void)
{
	return (struct command_resources){ .cleanup_list_fd = -1,
		                           .cgroup = cgroup_none(),
		                           .session = SESSION_GRANT_NONE,
		                           .docker = DOCKER_NONE,
		                           .proxy_fd = -1 };
}

/* fds[0] is set to one end of a new socket. Returns the other end. */
static int spawn_connected(const struct spawn *request, int *fds, pid_t *ret_pid, struct error *err)
{
	auto_channel struct channel outer = channel_of(-1);
	auto_channel struct channel inner = channel_of(-1);

	if (channel_pair(&outer, &inner) < 0)
		return error_set(err, errno, "cannot make a socket for %s", request->argv[0]);
	fds[0] = inner.fd;
	TRY(*ret_pid = spawn(request, err));
	return take_fd(&outer.fd);
}

int resources_start_proxy(struct monitor *monitor, struct error *err)
{
	auto_channel struct channel proxy_end = channel_of(-1);
	struct channel container_end;

	if (channel_pair(&container_end, &proxy_end) < 0)
		return error_set(err, errno, "cannot make a socket for sbsh-proxy");
	monitor->resources.proxy_fd = container_end.fd;

	int fds[] = { -1, proxy_end.fd };
	const struct spawn request = {
		.argv = (char *[]){ "sbsh-proxy", NULL },
		.user = { .uid = monitor->config.proxy_uid, .gid = monitor->config.proxy_gid },
		.fds = fds,
		.fd_count = ARRAY_LEN(fds),
		.locks_memory = true,
	};

	return spawn_connected(&request, fds, &monitor->resources.proxy_pid, err);
}

static int start_runner(struct monitor *monitor, int workspace_fd, struct error *err)
{
	struct command_resources *resources = &monitor->resources;
	char *argv[2 + CONTROLLER_COUNT + 1] = { "sbsh-runner",
		                                 resources->parks ? RUNNER_PARKS : RUNNER_RUNS };
	int fds[RUNNER_FD_END] = {
		[RUNNER_CONFIG_FD] = monitor->runner_config_fd,
		[RUNNER_RULES_FD] = monitor->rules_fd,
		[RUNNER_INIT_FD] = spawn_pin("sbsh-init", err),
		[RUNNER_WORKSPACE_FD] = workspace_fd,
		[RUNNER_PROXY_FD] = resources->proxy_fd,
		[RUNNER_LAYER_FD] = resources->session.tree_fd,
		[RUNNER_ADOPTED_PIDFD] = resources->docker.pidfd,
		[RUNNER_ADOPTED_CHANNEL_FD] = resources->docker.channel_fd,
	};
	const struct spawn request = {
		.argv = argv,
		.user = monitor->account,
		.capabilities = resources->parks ? CAPABILITY(CAP_SYS_CHROOT) : 0,
		.fds = fds + SPAWN_FIRST_FD,
		.fd_count = RUNNER_FD_END - SPAWN_FIRST_FD,
	};

	for (size_t i = 0; i < CONTROLLER_COUNT; i++) {
		argv[2 + i] = resources->cgroup.dirs[i].path ?: "";
		fds[RUNNER_MEMORY_CGROUP_FD + i] = resources->cgroup.join_fds[i];
	}
	return spawn_connected(&request, fds + SPAWN_FIRST_FD, &resources->runner_pid, err);
}

int resources_start(struct monitor *monitor, struct error *err)
{
	const struct backend_ops *ops = &backend_ops[monitor->config.backend];
	auto_free char *account_cgroup =
		cgroup_account_name(monitor->account.uid, &monitor->config.limits);
	/* If this fails, the runner tries for itself, and says why it cannot. */
	auto_close int workspace_fd =
		monitor->host->enters_workspace
			? open(monitor->config.workspace, O_PATH | O_DIRECTORY | O_CLOEXEC)
			: -1;

	if (monitor->account.uid == 0)
		return error_msg(err, "commands never run as root; use an account of their own");
	if (monitor->state_fd < 0)
		TRY(monitor->state_fd = audit_open_state(monitor->host->log_path, err));
	TRY(ops->plan(monitor, account_cgroup, err));
	TRY(monitor->resources.cleanup_list_fd = cleanup_list_create(monitor, err));
	TRY(ops->build(monitor, workspace_fd, err));

	int fd = start_runner(monitor, workspace_fd, err);

	fd_close(&monitor->resources.proxy_fd);
	fd_close(&monitor->resources.session.tree_fd);
	return fd;
}

void resources_stop(struct monitor *monitor, enum monitor_stop what)
{
	struct command_resources *resources = &monitor->resources;

	if (what != STOP_RUNNER)
		spawn_stop(&resources->proxy_pid);
	if (what != STOP_PROXY)
		spawn_stop(&resources->runner_pid);
	if (what != STOP_ALL)
		return;
	if (backend_ops[monitor->config.backend].stop)
		backend_ops[monitor->config.backend].stop(monitor);
	while (wait(NULL) > 0 || errno == EINTR)
		continue;
	/* These are still here only if the start failed. */
	session_grant_close(&resources->session);
	fd_close(&resources->proxy_fd);
}

int resources_remove(struct monitor *monitor, struct error *err)
{
	struct command_resources *resources = &monitor->resources;

	if (resources->cleanup_list_fd >= 0)
		TRY(cleanup_list_remove(monitor->state_fd, monitor->log.id, err));
	fd_close(&resources->cleanup_list_fd);
	cgroup_free(&resources->cgroup);
	docker_free(&resources->docker);
	*resources = resources_none();
	return 0;
}
