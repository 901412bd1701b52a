#include "supervisor/supervisor.h"

#include "base/contract.h"
#include "supervisor/kept.h"

static int launch(struct job *job, struct error *err)
{
	TRY(client_request_check(job->client_request, err));
	TRY(job_take_slot(job, job->client_request->request.line, err));
	TRY(job_start(job, err));
	client_request_pass_on(job->client_request, &job->keyring, &job->runner);
	return 0;
}

/* refusal may be NULL. */
static void see_through(struct job *job, const char *refusal)
{
	client_request_retire(job->client_request, &job->keyring);
	if (refusal)
		job_end(job, ENDING_FAILED, STATUS_FAILED, refusal);
	else
		job_oversee(job);
	if (!job->proxy_client.done)
		proxy_client_stop(&job->proxy_client);
	kept_drop_next(job);
	job_conclude(job);
}

void supervisor_run_configured(struct job *job, struct client_request *client_request,
                               const char *refusal)
{
	struct error err;

	job->client_request = client_request;
	if (!refusal && client_request->asks_admission) {
		kept_admit(job);
		return;
	}
	free(job->session);
	job->session = xstrdup(client_request->request.session);
	if (!refusal && launch(job, &err) < 0)
		refusal = err.text;
	see_through(job, refusal);
}

static int prepare(struct job *job, struct channel *client, struct error *err)
{
	TRY(job_resolve(job, err));
	if (client_request_may_have_state(client))
		TRY(kept_prepare(job, err));
	return job_configure(job, err);
}

void supervisor_run(const struct caller *caller, struct channel *client)
{
	auto_client_request struct client_request client_request = { 0 };
	const char *refusal = caller->refusal;
	struct error err;
	struct job job;

	job_init(&job, caller->monitor, caller->account, caller->user);
	if (!refusal && prepare(&job, client, &err) < 0)
		refusal = err.text;
	if (refusal)
		job_configure_refusal(&job);
	monitor_client_seal(caller->monitor);
	if (client_request_receive(client, &client_request))
		supervisor_run_configured(&job, &client_request, refusal);
	job_free(&job);
}

void supervisor_run_parked(struct job *job)
{
	see_through(job, NULL);
}
