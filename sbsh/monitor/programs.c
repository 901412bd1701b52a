/* Starting a command's proxy and runner. */
#include <fcntl.h>
#include <linux/capability.h>

#include "base/fd.h"
#include "monitor/command_resources.h"
#include "wire/runner.h"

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

int resources_start_proxy(struct command_resources *resources, struct error *err)
{
	auto_channel struct channel proxy_end = channel_of(-1);
	struct channel container_end;

	if (channel_pair(&container_end, &proxy_end) < 0)
		return error_set(err, errno, "cannot make a socket for sbsh-proxy");
	resources->proxy_fd = container_end.fd;

	int fds[] = { -1, proxy_end.fd };
	const struct spawn request = {
		.argv = (char *[]){ "sbsh-proxy", NULL },
		.user = { resources->config->proxy_uid, resources->config->proxy_gid },
		.fds = fds,
		.fd_count = ARRAY_LEN(fds),
		.locks_memory = true,
	};

	return spawn_connected(&request, fds, &resources->proxy_pid, err);
}

int resources_start_runner(struct command_resources *resources, bool parks, struct error *err)
{
	const struct monitor_config *config = resources->config;
	const struct account *account = &config->account;
	bool opens_workspace = resources->engine->root_enters_workspace;
	auto_close int workspace_fd =
		opens_workspace ? open(config->workspace, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;

	if (opens_workspace && workspace_fd < 0)
		return error_set(err, errno, "cannot open the workspace %s", config->workspace);

	char *argv[2 + CONTROLLER_COUNT + 1] = { "sbsh-runner",
		                                 parks ? RUNNER_PARKS : RUNNER_RUNS };
	int fds[RUNNER_FD_END] = {
		[RUNNER_CONFIG_FD] = config->runner_config_fd,
		[RUNNER_INIT_FD] = resources->engine->init_fd,
		[RUNNER_WORKSPACE_FD] = workspace_fd,
		[RUNNER_PROXY_FD] = resources->proxy_fd,
		[RUNNER_LAYER_FD] = resources->session.tree_fd,
		[RUNNER_ADOPTED_PIDFD] = resources->docker.pidfd,
		[RUNNER_ADOPTED_CHANNEL_FD] = resources->docker.channel_fd,
	};
	const struct spawn request = {
		.argv = argv,
		.user = { account->uid, account->gid, account->gids, account->groups.len },
		.capabilities = parks ? CAPABILITY(CAP_SYS_CHROOT) : 0,
		.fds = fds + SPAWN_FIRST_FD,
		.fd_count = RUNNER_FD_END - SPAWN_FIRST_FD,
	};

	for (size_t i = 0; i < CONTROLLER_COUNT; i++) {
		argv[2 + i] = resources->cgroup.dirs[i].path ?: "";
		fds[RUNNER_MEMORY_CGROUP_FD + i] = resources->cgroup.join_fds[i];
	}
	return spawn_connected(&request, fds + SPAWN_FIRST_FD, &resources->runner_pid, err);
}
