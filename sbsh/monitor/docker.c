/* A monitor's part under the Docker backend. */
#include "container/docker/cgroup.h"
#include "container/docker/fit.h"
#include "container/runner_config.h"
#include "monitor/command_resources.h"

int resources_plan_docker(struct command_resources *resources, struct error *err)
{
	auto_runner_config struct runner_config runner_config;

	TRY(runner_config_load(resources->config->runner_config_fd, &runner_config, err));
	TRY(docker_plan(&runner_config.profile, resources->id, &resources->docker, err));
	return docker_cgroup_plan(&resources->docker, resources->config->account.uid,
	                          &resources->config->limits, err);
}

/* The layer is for the ids that the container has on the host, which only its start reveals. */
static int start_and_fit(struct command_resources *resources,
                         const struct build_request *build_request, struct container_spec *spec,
                         struct error *err)
{
	struct docker *docker = &resources->docker;
	struct account writer = resources->config->account;
	const struct limits account = cgroup_account_limits(&resources->config->limits);
	struct limits limits;
	int result =
		docker_cgroup_prepare(docker, &account, err) ?: docker_start(docker, spec, err);

	writer.uid = docker->init.uid;
	writer.gid = docker->init.gid;
	if (result < 0 ||
	    (result = resources_take_layer(resources, &writer, build_request, &limits, err)) < 0 ||
	    (result = cgroup_borrow(docker->init.pid, &limits, &account, &resources->cgroup, err)) <
	            0)
		return result;
	if (limits.memory.value < resources->config->limits.memory.value &&
	    (result = docker_limit_memory(docker, limits.memory.value, err)) < 0)
		return result;
	spec->layer_fd = resources->session_handle.tree_fd;
	return docker_fit(docker, spec, resources->engine->root_enters_workspace, err);
}

int resources_build_docker(struct command_resources *resources,
                           const struct build_request *build_request, struct error *err)
{
	auto_runner_config struct runner_config runner_config;
	int result = runner_config_load(resources->config->runner_config_fd, &runner_config, err);
	struct container_spec spec = runner_config_container(&runner_config);

	spec.init_fd = resources->engine->init_fd;
	spec.proxy_fd = resources->proxy_fd;
	return result ?: start_and_fit(resources, build_request, &spec, err);
}
