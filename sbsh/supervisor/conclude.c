/* The end of a job: its last record, what it leaves to remove, and the caller's answer. */
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/contract.h"
#include "policy/hint.h"
#include "supervisor/job.h"
#include "supervisor/parking.h"
#include "supervisor/records.h"
#include "supervisor/warm.h"

#define COURTESY_MS 2
/* From when a caller closes its socket until its parent has its status. */
#define CALLER_EXIT_US 500
#define JOBS_ENDED \
	"a background job was ended with its command; with background = keep in the policy, jobs " \
	"go on"

void job_end(struct job *job, enum ending ending, uint32_t status, const char *reason)
{
	if (job->has_ending)
		return;
	job->has_ending = true;
	job->outcome.ending = ending;
	job->outcome.status = status;
	free(job->reason);
	free(job->message);
	job->reason = reason ? xstrdup(reason) : NULL;
	job->message = reason ? said(reason) : NULL;
}

void job_overrule(struct job *job, enum ending ending, uint32_t status, const char *reason)
{
	job->has_ending = false;
	job_end(job, ending, status, reason);
}

static bool ran_out_of_memory(const struct job *job)
{
	return cgroup_ran_out_of_memory(&job->cgroup) ||
	       (job_backend(job)->cgroup_ends_with_init && !job->outcome.only_init_left &&
	        !job->kept.returned_at && monitor_client_check(job->monitor, MONITOR_CHECK_MEMORY));
}

/* The kernel kills the largest process, which need not be the one whose status counts. */
void job_blame_memory(struct job *job)
{
	const struct outcome *outcome = &job->outcome;
	bool by_itself = outcome->ending == ENDING_EXIT || outcome->ending == ENDING_SIGNAL;

	if ((!by_itself && outcome->ending != ENDING_FAILED) || job->kept.memory_was_blamed ||
	    !ran_out_of_memory(job))
		return;

	auto_free char *reason =
		xasprintf("a process was killed at the memory limit (memory = %" PRIu64
	                  "M, files in /tmp and the account's other commands included)",
	                  job->profile->limits.memory.value >> 20);

	job_overrule(job, ENDING_MEMORY, by_itself ? outcome->status : STATUS_SIGNAL_BASE + SIGKILL,
	             reason);
}

static void add_changed_files(struct job *job, json_t *record)
{
	struct changed_files *changed = &job->session_client.changed;

	if (changed->count > 0) {
		keyring_mask_list(&job->keyring, &changed->paths);
		record_number(record, "files", changed->count);
		record_list(record, "paths", &changed->paths);
	}
	if (changed->is_incomplete)
		record_set(record, "files_incomplete", json_true());
	changed_files_free(changed);
}

int job_write_end(struct job *job, unsigned flags, struct error *err)
{
	uint64_t peak = cgroup_peak_memory(&job->cgroup);

	job_blame_memory(job);
	if (peak > 0)
		job->outcome.peak_memory = peak;

	json_auto_t *record = record_of_end(&job->outcome);

	record_number(record, "duration_ms",
	              ((job->kept.returned_at ?: clock_us()) - job->started_at) / 1000);
	if (job->reason)
		record_text(record, "reason", job->reason);
	add_changed_files(job, record);
	if (job->execs_not_recorded)
		record_number(record, "execs_not_recorded", job->execs_not_recorded);
	if (job->proxy_client.refusals_not_recorded)
		record_number(record, "refusals_not_recorded",
		              job->proxy_client.refusals_not_recorded);
	return logger_append_with(&job->logger, record, flags, err);
}

static int write_refusal(struct job *job, struct error *err)
{
	struct answer refusal = { .status = job->outcome.status,
		                  .reason = job->reason ? job->reason : "the caller gave up" };
	json_auto_t *record = record_of_refusal(&job->client_request->request, &refusal);

	approvals_note_line(job, record);
	return logger_append(&job->logger, record, err);
}

static void await_container(struct job *job)
{
	if (job->has_resources && !monitor_client_stop(job->monitor, STOP_ALL))
		channel_close(&job->runner);
}

void job_answer(struct job *job)
{
	if (job->background.is_detached)
		return;

	auto_free char *jobs_ended = job->outcome.ended_jobs ? said(JOBS_ENDED) : NULL;
	auto_buf struct buf message = { 0 };
	auto_free char *hint =
		job->started_at && !job->message
			? hint_for(job->profile, job->outcome.signs, job->outcome.status)
			: NULL;

	if (hint)
		job->message = said(hint);
	buf_add_str(&message, buf_str(&job->session_client.notice));
	buf_add_str(&message, jobs_ended ?: "");
	proxy_client_add_unsaid(&job->proxy_client, &message);
	buf_add_str(&message, job->message ? job->message : "");
	answer_send(job->client_request->client, MESSAGE_ANSWER,
	            &(struct answer){ job->outcome.status, "", buf_str(&message) });
	/* What is left to do would take the processors from a caller that is about to exit. */
	poll(&(struct pollfd){ job->client_request->client->fd, POLLIN, 0 }, 1, COURTESY_MS);
	usleep(CALLER_EXIT_US);
	park_request_send(job);
}

/* The session stays held until the container, which has its mounts, has gone. */
static int remove_resources(struct job *job)
{
	struct error err;
	int result = job->has_resources
	                     ? monitor_client_ask(job->monitor, MONITOR_REMOVE, NULL, NULL, &err)
	                     : 0;

	if (result < 0)
		say("%s", err.text);
	job->has_resources = false;
	session_client_close(&job->session_client);
	return result;
}

int job_abandon(struct job *job)
{
	proxy_client_stop(&job->proxy_client);
	return remove_resources(job);
}

void job_conclude(struct job *job)
{
	/*
	 * Taking a container apart costs as much as making it, and concerns nobody once it is
	 * empty. But only sbshd is sure to be there to finish with Docker.
	 */
	bool answers_early = job->outcome.only_init_left &&
	                     (!job_backend(job)->outlives_processes || job->monitor->is_remote);
	struct error err;

	keyring_mask(&job->keyring, job->reason);
	if (!job->outcome.only_init_left)
		await_container(job);
	if (job->outcome.only_init_left)
		warm_return_view(job);
	if (job->background.is_detached)
		job_blame_memory(job);
	if (session_client_release(&job->session_client, job->reason) < 0 && job->started_at)
		job_overrule(job, ENDING_FAILED, STATUS_FAILED, SESSION_DIED);

	int written = job->started_at ? job_write_end(job, 0, &err) : write_refusal(job, &err);

	if (written < 0)
		job_overrule(job, ENDING_FAILED, STATUS_FAILED, err.text);
	if (!job->logger.needs_notifier) /* Else it keeps the logger, which has the record. */
		logger_client_close(&job->logger);
	if (answers_early)
		job_answer(job);
	proxy_client_stop(&job->proxy_client);
	approvals_start_notifier(job);
	logger_client_close(&job->logger);
	/* Without MONITOR_REMOVE, the monitor has the logger write the `end` before it cleans up.
	 */
	if (written < 0)
		await_container(job);
	else if (answers_early && job->session_client.channel.fd < 0)
		monitor_client_leave(job->monitor);
	else
		remove_resources(job);
	if (!answers_early)
		job_answer(job);
}
