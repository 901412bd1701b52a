#include "supervisor/supervisor.h"

#include "base/contract.h"
#include "supervisor/kept.h"
#include "supervisor/running_commands.h"
#include "supervisor/state_file.h"

static int launch(struct job *job, struct error *err)
{
	int result = job_take_slot(job, err) ?: job_plan(job, err);

	if (result < 0)
		return result;
	running_commands_join(job->state_file_fd, job->user, job->client_request->request.line);
	if ((result = job_build(job, err)) < 0)
		return result;
	client_request_pass_on(job->client_request, &job->keyring, &job->runner);
	audit_warm_up(job->log);
	return 0;
}

/* refusal may be NULL. */
static int see_through(struct job *job, const char *refusal)
{
	client_request_retire(job->client_request, &job->keyring);
	if (refusal)
		job_end(job, ENDING_FAILED, STATUS_FAILED, refusal);
	else
		job_oversee(job);
	proxy_client_stop(&job->proxy_client);
	kept_drop_next(job);
	return job_conclude(job);
}

int supervisor_run_ordered(struct job *job, struct client_request *client_request,
                           const char *refusal)
{
	struct error err;

	job->client_request = client_request;
	if (!refusal && client_request->asks_admission)
		return kept_admit(job), 0;
	free(job->session);
	job->session = xstrdup(client_request->request.session);
	if (!refusal && (client_request_check(client_request, &err) ?: launch(job, &err)) < 0)
		refusal = err.text;
	return see_through(job, refusal);
}

static int prepare(struct job *job, struct channel *client, struct error *err)
{
	TRY(job_resolve(job, err));
	if (client_request_may_have_state(client))
		TRY(kept_prepare(job, err));
	return job_configure(job, err);
}

int supervisor_run(const struct caller *caller, struct channel *client)
{
	auto_client_request struct client_request client_request = { 0 };
	const char *refusal = caller->refusal;
	struct error err;
	struct job job;
	int result = 0;

	job_init(&job, caller->monitor, caller->account, caller->user);
	if (job_open_log(&job, &err) == 0 && !refusal && prepare(&job, client, &err) < 0)
		refusal = err.text;
	monitor_client_seal(caller->monitor);

	bool has_client_request = client_request_receive(client, &client_request);

	if (has_client_request && job.log)
		result = supervisor_run_ordered(&job, &client_request, refusal);
	else if (has_client_request)
		failure_send(client, MESSAGE_ANSWER, err.text);
	job_free(&job);
	return result;
}

int supervisor_run_parked(struct job *job)
{
	running_commands_join(job->state_file_fd, job->user, job->client_request->request.line);
	return see_through(job, NULL);
}
