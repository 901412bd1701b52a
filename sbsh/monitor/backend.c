#include "monitor/backend.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/fd.h"

static int plan_namespace(struct command_resources *resources, struct error *err)
{
	const struct monitor_config *config = resources->config;
	auto_free char *account_name = cgroup_account_name(config->account.uid, &config->limits);

	(void)err;
	cgroup_plan(&resources->engine->cgroups, account_name, resources->id, &resources->cgroup);
	return 0;
}

/* The runner makes the container itself. */
static int build_namespace(struct command_resources *resources, const struct build_request *request,
                           struct error *err)
{
	const struct limits account = cgroup_account_limits(&resources->config->limits);
	struct limits limits;

	TRY(resources_take_layer(resources, &resources->config->account, request, &limits, err));
	return cgroup_create(&resources->cgroup, &limits, &account, err);
}

static int plan_docker(struct command_resources *resources, struct error *err)
{
	const struct monitor_config *config = resources->config;
	auto_free char *account_name = cgroup_account_name(config->account.uid, &config->limits);
	int driver = docker_plan(&resources->docker, resources->id, config->runner_config_fd, err);

	TRY(driver);
	docker_cgroup_plan(&resources->docker, (enum cgroup_driver)driver, account_name);
	return 0;
}

/* Without root, the engine has mounted all there is. */
static int mount_into_docker(struct command_resources *resources, struct error *err)
{
	if (geteuid() != 0)
		return 0;

	const struct account *account = &resources->config->account;
	/* If this fails, the mounter tries for itself, and says why it cannot. */
	auto_close int workspace_fd =
		resources->engine->root_enters_workspace
			? open(resources->config->workspace, O_PATH | O_DIRECTORY | O_CLOEXEC)
			: -1;
	const struct docker_mounts mounts = {
		{ account->uid, account->gid, account->gids, account->groups.len },
		workspace_fd,
		resources->session.tree_fd,
		resources->proxy_fd,
	};

	return docker_mount(&resources->docker, &mounts, err);
}

/* The layer is for the ids that the container has on the host, which only its start reveals. */
static int build_docker(struct command_resources *resources, const struct build_request *request,
                        struct error *err)
{
	struct docker *docker = &resources->docker;
	struct account writer = resources->config->account;
	const struct limits account = cgroup_account_limits(&resources->config->limits);
	auto_buf struct buf memory = { 0 };
	struct limits limits;

	TRY(docker_cgroup_prepare(docker, &account, err));
	TRY(docker_start(docker, err));
	writer.uid = docker->init.uid;
	writer.gid = docker->init.gid;
	TRY(resources_take_layer(resources, &writer, request, &limits, err));
	TRY(cgroup_borrow(docker->init.pid, &limits, &account, &resources->cgroup, err));
	pack_u64(&memory, limits.memory.value);
	if (limits.memory.value < resources->config->limits.memory.value)
		TRY(docker_ask(docker, DOCKER_LIMIT_MEMORY, &memory, err));
	return mount_into_docker(resources, err);
}

static bool docker_has_current_image(struct command_resources *resources)
{
	return docker_ask(&resources->docker, DOCKER_CHECK_IMAGE, NULL, &(struct error){ 0 }) > 0;
}

static bool docker_ran_out_of_memory(struct command_resources *resources)
{
	return docker_ask(&resources->docker, DOCKER_CHECK_MEMORY, NULL, &(struct error){ 0 }) > 0;
}

static void stop_docker(struct command_resources *resources)
{
	docker_stop(&resources->docker);
}

const struct backend_ops backend_ops[BACKEND_COUNT] = {
	[BACKEND_NAMESPACE] = { plan_namespace, build_namespace },
	[BACKEND_DOCKER] = { plan_docker, build_docker, docker_has_current_image,
	                     docker_ran_out_of_memory, stop_docker },
};
