/* A warden's part under the Docker backend. */
#include "container/docker/cgroup.h"
#include "container/docker/fit.h"
#include "runner/runner_config.h"
#include "monitor/command_resources.h"

int works_plan_docker(struct works *works, struct error *err)
{
	auto_brief struct brief brief;

	TRY(brief_unpack(works->order->brief, &brief, err));
	TRY(docker_plan(&brief.profile, works->id, &works->docker, err));
	return docker_cgroup_plan(&works->docker, works->order->account.uid, &works->order->limits,
	                          err);
}

/* The layer is for the ids that the container has on the host, which only its start reveals. */
static int start_and_fit(struct works *works, const struct occasion *occasion,
                         struct container_spec *spec, struct error *err)
{
	struct docker *docker = &works->docker;
	struct account writer = works->order->account;
	const struct limits account = cgroup_account_limits(&works->order->limits);
	struct limits limits;
	int result =
		docker_cgroup_prepare(docker, &account, err) ?: docker_start(docker, spec, err);

	writer.uid = docker->init.uid;
	writer.gid = docker->init.gid;
	if (result < 0 || (result = works_take_layer(works, &writer, occasion, &limits, err)) < 0 ||
	    (result = cgroup_borrow(docker->init.pid, &limits, &account, &works->cgroup, err)) < 0)
		return result;
	if (limits.memory.value < works->order->limits.memory.value &&
	    (result = docker_limit_memory(docker, limits.memory.value, err)) < 0)
		return result;
	spec->layer_fd = works->lease.tree_fd;
	return docker_fit(docker, spec, works->engine->root_enters_workspace, err);
}

int works_build_docker(struct works *works, const struct occasion *occasion, struct error *err)
{
	auto_brief struct brief brief;
	int result = brief_unpack(works->order->brief, &brief, err);
	struct container_spec spec = brief_container(&brief, &works->order->account);

	spec.init_fd = works->engine->init_fd;
	spec.door_fd = works->door_fd;
	return result ?: start_and_fit(works, occasion, &spec, err);
}
