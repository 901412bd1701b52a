#include "run/supervisor.h"

#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/contract.h"
#include "run/note.h"
#include "run/roster.h"

void supervisor_detach(const char *name)
{
	sigset_t stop;

	sigemptyset(&stop);
	sigaddset(&stop, SIGTERM);
	sigprocmask(SIG_SETMASK, &stop, NULL);
	signal(SIGTERM, SIG_DFL);
	signal(SIGCHLD, SIG_DFL);
	signal(SIGHUP, SIG_IGN);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	setsid();
	prctl(PR_SET_NAME, name);
	/* If the runner is killed, its container can then be waited for here. */
	prctl(PR_SET_CHILD_SUBREAPER, 1);
}

static int launch(struct job *job, struct error *err)
{
	int result = ticket_check(job->ticket, err)
	                     ?: job_resolve(job, err) ?: job_take_place(job, err) ?: job_plan(job, err);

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
	return job_conclude(job);
}

int supervisor_run(const struct caller *caller, struct ticket *ticket)
{
	struct error err;
	struct job job;
	int result = 0;

	job_init(&job, caller->engine, caller->account, caller->user);
	job.ticket = ticket;
	job.session = xstrdup(ticket->request.session);
	if (job_open_log(&job, &err) < 0)
		failure_send(ticket->client, MESSAGE_ANSWER, err.text);
	else
		result = see_through(&job, caller->refusal
		                                   ?: launch(&job, &err) < 0 ? err.text
		                                                             : NULL);
	job_free(&job);
	return result;
}

int supervisor_run_parked(struct job *job)
{
	roster_join(job->note_fd, job->user, job->ticket->request.line);
	return see_through(job, NULL);
}

int supervisor_sweep(const struct engine *engine, struct error *err)
{
	struct audit_log *log = NULL;
	int result = audit_open(engine->log_path, &log, err);

	if (result == 0)
		result = note_sweep(log, err);
	audit_close(log);
	return result;
}
