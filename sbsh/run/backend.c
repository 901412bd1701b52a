/* The supervisor's part in each backend. A namespace container is made by the runner itself. */
#include "container/docker_fit.h"
#include "container/store.h"
#include "run/job.h"
#include "run/runner.h"

static bool uses_docker(const struct job *job)
{
	return job->profile->backend == BACKEND_DOCKER;
}

int job_plan_container(struct job *job, struct error *err)
{
	if (uses_docker(job))
		return runner_check_account(job->account, err)
		               ?: docker_plan(job->profile, job->id, &job->docker, err);
	cgroup_plan(&job->engine->cgroups, job->id, &job->cgroup);
	return store_open_image(job->profile, err);
}

/* What the layer holds already is taken off the command's memory. */
static int take_layer(struct job *job, const struct account *writer, struct limits *ret_limits,
                      struct error *err)
{
	const struct lease_request request = { job->engine,        writer,
		                               job->profile,       job->session,
		                               job->log->state_fd, job->is_ahead };
	int result = (job->is_ahead ? lease_reserve : lease_take)(&request, &job->lease, err);
	uint64_t half = job->profile->limits.memory.value / 2;

	*ret_limits = job->profile->limits;
	ret_limits->memory.value -= job->lease.bytes_kept < half ? job->lease.bytes_kept : half;
	/* sbshctl diff runs where the administrator is, who may have no cgroup to use. */
	if (!job->engine->owner)
		ret_limits->memory.asked = ret_limits->pids.asked = ret_limits->millicpus.asked =
			ret_limits->cpu_shares.asked = false;
	return result;
}

/* The layer is for the ids that the container has on the host, which only its start reveals. */
static int prepare_docker(struct job *job, struct container_spec *spec, struct error *err)
{
	struct docker *docker = &job->docker;
	struct account writer = *job->account;
	struct limits limits;
	int result = docker_start(docker, spec, err);

	writer.uid = docker->init.uid;
	writer.gid = docker->init.gid;
	if (result < 0 || (result = take_layer(job, &writer, &limits, err)) < 0 ||
	    (result = cgroup_borrow(docker->init.pid, &limits, &job->cgroup, err)) < 0)
		return result;
	if (limits.memory.value < job->profile->limits.memory.value &&
	    (result = docker_limit_memory(docker, limits.memory.value, err)) < 0)
		return result;
	spec->layer_fd = job->lease.tree_fd;
	return docker_fit(docker, spec, job->engine->root_enters_workspace, err);
}

int job_prepare_container(struct job *job, struct error *err)
{
	auto_strv struct strv withheld = { 0 };
	struct container_spec spec = { .profile = job->profile,
		                       .account = job->account,
		                       .withheld = &withheld,
		                       .layer_fd = -1,
		                       .init_fd = job->engine->init_fd,
		                       .door_fd = job->gateway.door_fd,
		                       .more_roots = buf_str(&job->gateway.roots) };
	struct limits limits;

	if (!uses_docker(job))
		return take_layer(job, job->account, &limits, err)
		               ?: cgroup_create(&job->cgroup, &limits, err);
	engine_withhold(job->engine, job->profile, &withheld);
	return prepare_docker(job, &spec, err);
}

bool job_ran_out_of_memory(const struct job *job)
{
	/* Docker's cgroup lasts only as long as init. */
	return cgroup_ran_out_of_memory(&job->cgroup) ||
	       (!job->outcome.only_init_left && docker_ran_out_of_memory(&job->docker));
}
