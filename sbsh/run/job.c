/* What a job holds, and the making of it. None of this needs the request. */
#include "run/job.h"

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/fd.h"
#include "run/note.h"
#include "run/runner.h"

void job_init(struct job *job, const struct engine *engine, const struct account *account,
              const char *user)
{
	*job = (struct job){ .engine = engine,
		             .account = account,
		             .user = user,
		             .place_fd = -1,
		             .note_fd = -1,
		             .runner = channel_of(-1),
		             .lease = LEASE_NONE,
		             .gateway = GATEWAY_NONE,
		             .docker = DOCKER_NONE };
	record_new_id(job->id);
	cgroup_plan(&(struct cgroup_home){ 0 }, job->id, &job->cgroup);
}

int job_open_log(struct job *job, struct error *err)
{
	return audit_open_for(job->engine->log_path, job->user, &job->log, err);
}

int job_resolve(struct job *job, struct error *err)
{
	int result = policy_resolve(job->engine->policy, job->account, &job->profile, err);

	if (result == 0)
		share_set_limit(&job->log->share, job->profile->log_share);
	return result;
}

int job_plan(struct job *job, struct error *err)
{
	int result = keyring_open(&job->keyring, &job->profile->network, err)
	                     ?: job_plan_container(job, err);

	if (result < 0)
		return result;
	job->note_fd = note_create(job->log, job->id, job->user, &job->cgroup, &job->docker, err);
	return job->note_fd < 0 ? job->note_fd : 0;
}

static int start_runner(struct job *job, struct error *err)
{
	auto_strv struct strv secret_env = { 0 };

	keyring_add_variables(&job->keyring, &secret_env);

	int result = runner_start(
		&(struct runner_spec){ .engine = job->engine,
	                               .account = job->account,
	                               .profile = job->profile,
	                               .cgroup = &job->cgroup,
	                               .layer_fd = job->lease.tree_fd,
	                               .gateway = &job->gateway,
	                               .secret_env = &secret_env,
	                               .docker = &job->docker,
	                               .forecast = job->is_ahead ? &job->forecast : NULL },
		&job->runner_pid, &job->runner, err);

	fd_close(&job->gateway.door_fd);
	return result;
}

int job_build(struct job *job, struct error *err)
{
	return gateway_open(&job->gateway, job->profile, &job->keyring, err)
	               ?: job_prepare_container(job, err)
	               ?: start_runner(job, err);
}

void job_stop_runner(struct job *job)
{
	if (job->runner_pid <= 0)
		return;
	kill(job->runner_pid, SIGKILL);
	TEMP_FAILURE_RETRY(waitpid(job->runner_pid, NULL, 0));
	job->runner_pid = 0;
}

int job_take_place(struct job *job, struct error *err)
{
	job->place_fd = note_take_place(job->log, job->account, job->profile->max_commands, err);
	return job->place_fd < 0 ? job->place_fd : 0;
}

void job_free(struct job *job)
{
	audit_close(job->log);
	gateway_free(&job->gateway);
	keyring_close(&job->keyring);
	profile_free(job->profile);
	fd_close(&job->place_fd);
	fd_close(&job->note_fd);
	cgroup_free(&job->cgroup);
	lease_close(&job->lease);
	docker_free(&job->docker);
	channel_close(&job->runner);
	buf_free(&job->forecast);
	free(job->session);
	free(job->reason);
	free(job->message);
}
