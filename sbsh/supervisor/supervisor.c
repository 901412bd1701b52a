#include "supervisor/supervisor.h"

#include "base/contract.h"
#include "supervisor/kept.h"
#include "supervisor/state_file.h"
#include "supervisor/running_commands.h"

static int launch(struct job *job, struct error *err)
{
	int result = job_take_place(job, err) ?: job_plan(job, err);

	if (result < 0)
		return result;
	roster_join(job->note_fd, job->user, job->ticket->request.line);
	if ((result = job_build(job, err)) < 0)
		return result;
	ticket_pass_on(job->ticket, &job->keyring, &job->runner);
	audit_warm_up(job->log);
	return 0;
}

/* refusal may be NULL. */
static int see_through(struct job *job, const char *refusal)
{
	ticket_retire(job->ticket, &job->keyring);
	if (refusal)
		job_end(job, ENDING_FAILED, STATUS_FAILED, refusal);
	else
		job_oversee(job);
	gateway_stop(&job->gateway);
	kept_drop_next(job);
	return job_conclude(job);
}

int supervisor_run_ordered(struct job *job, struct ticket *ticket, const char *refusal)
{
	struct error err;

	job->ticket = ticket;
	if (!refusal && ticket->asks_admission)
		return kept_admit(job), 0;
	free(job->session);
	job->session = xstrdup(ticket->request.session);
	if (!refusal && (ticket_check(ticket, &err) ?: launch(job, &err)) < 0)
		refusal = err.text;
	return see_through(job, refusal);
}

static int prepare(struct job *job, struct channel *client, struct error *err)
{
	TRY(job_resolve(job, err));
	if (ticket_may_have_state(client))
		TRY(kept_prepare(job, err));
	return job_order(job, err);
}

int supervisor_run(const struct caller *caller, struct channel *client)
{
	auto_ticket struct ticket ticket = { 0 };
	const char *refusal = caller->refusal;
	struct error err;
	struct job job;
	int result = 0;

	job_init(&job, caller->link, caller->account, caller->user);
	if (job_open_log(&job, &err) == 0 && !refusal && prepare(&job, client, &err) < 0)
		refusal = err.text;
	link_seal(caller->link);

	bool has_ticket = ticket_receive(client, &ticket);

	if (has_ticket && job.log)
		result = supervisor_run_ordered(&job, &ticket, refusal);
	else if (has_ticket)
		failure_send(client, MESSAGE_ANSWER, err.text);
	job_free(&job);
	return result;
}

int supervisor_run_parked(struct job *job)
{
	roster_join(job->note_fd, job->user, job->ticket->request.line);
	return see_through(job, NULL);
}
