#include "monitor/command_resources.h"

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/fd.h"
#include "runner/runner.h"

struct works works_new(const struct engine *engine, const struct order *order, int state_fd)
{
	return (struct works){ .engine = engine,
		               .order = order,
		               .state_fd = state_fd,
		               .cgroup = cgroup_none(),
		               .lease = LEASE_NONE,
		               .docker = DOCKER_NONE,
		               .door_fd = -1 };
}

int works_plan(struct works *works, struct error *err)
{
	if (works->order->account.uid == 0)
		return error_msg(err, "commands never run as root; use an account of their own");
	if (works->order->backend == BACKEND_DOCKER)
		return works_plan_docker(works, err);

	auto_free char *account_name =
		cgroup_account_name(works->order->account.uid, &works->order->limits);

	cgroup_plan(&works->engine->cgroups, account_name, works->id, &works->cgroup);
	return 0;
}

/* What the layer holds already is taken off the command's memory. */
int works_take_layer(struct works *works, const struct account *writer,
                     const struct occasion *occasion, struct limits *ret_limits, struct error *err)
{
	const struct order *order = works->order;
	const struct lease_request request = { works->engine,   writer,
		                               order,           occasion->session,
		                               works->state_fd, occasion->is_ahead };
	int result = order->writes == WRITES_NONE ? 0 : lease_take(&request, &works->lease, err);
	uint64_t half = order->limits.memory.value / 2;

	*ret_limits = order->limits;
	ret_limits->memory.value -= works->lease.bytes_kept < half ? works->lease.bytes_kept : half;
	/* sbshctl diff runs where the administrator is, who may have no cgroup to use. */
	if (!works->engine->owner)
		ret_limits->memory.asked = ret_limits->pids.asked = ret_limits->millicpus.asked =
			ret_limits->cpu_shares.asked = false;
	return result;
}

/* A namespace container is made by the runner itself. */
static int make_cgroup(struct works *works, const struct occasion *occasion, struct error *err)
{
	const struct limits account = cgroup_account_limits(&works->order->limits);
	struct limits limits;

	return works_take_layer(works, &works->order->account, occasion, &limits, err)
	               ?: cgroup_create(&works->cgroup, &limits, &account, err);
}

int works_build(struct works *works, const struct occasion *occasion, struct error *err)
{
	int result = works->order->backend == BACKEND_DOCKER
	                     ? works_build_docker(works, occasion, err)
	                     : make_cgroup(works, occasion, err);

	if (result == 0)
		result = runner_start(works, occasion->is_ahead, &works->runner_pid, err);
	fd_close(&works->door_fd);
	fd_close(&works->lease.tree_fd);
	return result;
}

static void stop_child(pid_t *pid)
{
	if (*pid <= 0)
		return;
	kill(*pid, SIGKILL);
	TEMP_FAILURE_RETRY(waitpid(*pid, NULL, 0));
	*pid = 0;
}

void works_stop_proxy(struct works *works)
{
	stop_child(&works->proxy_pid);
}

void works_stop_runner(struct works *works)
{
	stop_child(&works->runner_pid);
}

void works_empty(struct works *works)
{
	works_stop_proxy(works);
	works_stop_runner(works);
	if (works->docker.socket)
		docker_stop(&works->docker);
	while (wait(NULL) > 0 || errno == EINTR)
		continue;
	/* Still here only if the build failed. */
	fd_close(&works->lease.tree_fd);
	channel_close(&works->lease.keeper);
}

void works_free(struct works *works)
{
	cgroup_free(&works->cgroup);
	if (works->docker.socket)
		docker_free(&works->docker);
	fd_close(&works->door_fd);
}
