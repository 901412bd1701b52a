#include "supervisor/kept.h"

#include "base/clock.h"
#include "base/contract.h"
#include "base/text.h"
#include "policy/hint.h"
#include "supervisor/records.h"
#include "supervisor/withhold.h"

int kept_prepare(struct job *job, struct error *err)
{
	return withhold_list_git_credentials(&job->hide, &job->kept.git_credentials, err);
}

void kept_admit(const struct job *job)
{
	auto_buf struct buf body = { 0 };

	pack_str(&body, job->profile->digest);
	pack_strv(&body, &job->hide.found);
	pack_strv(&body, &job->hide.repositories);
	pack_strv(&body, &job->kept.git_credentials);
	channel_send(job->client_request->client, MESSAGE_ADMITTED, &body, NULL);
}

/* Both lists are sorted. */
static bool includes(const struct strv *all, const struct strv *part)
{
	size_t matched = 0;

	for (size_t i = 0; i < all->len && matched < part->len; i++)
		matched += streq(all->items[i], part->items[matched]);
	return matched == part->len;
}

static bool on_admitted(struct job *job, const struct message *message)
{
	struct reader in = message_reader(message);
	const char *digest = reader_str(&in);
	auto_strv struct strv hidden = { 0 };
	auto_strv struct strv repositories = { 0 };
	auto_strv struct strv git_credentials = { 0 };

	reader_strv(&in, &hidden);
	reader_strv(&in, &repositories);
	reader_strv(&in, &git_credentials);
	if (!streq(digest, job->profile->digest))
		job->kept.stale = "the policy has changed";
	else if (!includes(&job->hide.found, &hidden))
		job->kept.stale = "a file that must be hidden has appeared";
	else if (!includes(&job->hide.repositories, &repositories)) /* It may hold credentials. */
		job->kept.stale = "a git repository has appeared";
	else if (!includes(&job->kept.git_credentials, &git_credentials))
		job->kept.stale = "a credential has appeared in git's files";
	job->kept.is_admitted = true;
	return reader_finish(&in);
}

static void deduct(uint64_t *value, uint64_t earlier)
{
	*value -= *value < earlier ? *value : earlier;
}

void kept_deduct(const struct kept *kept, struct outcome *outcome)
{
	deduct(&outcome->cpu_us, kept->cpu_us);
	deduct(&outcome->not_captured, kept->not_captured);
}

static void answer(const struct job *job, uint32_t status, const char *message)
{
	answer_send(job->client_request->client, MESSAGE_RETURNED,
	            &(struct answer){ status, "", message });
}

bool kept_on_returned(struct job *job, const struct message *message)
{
	struct outcome outcome;

	if (job->kept.returned_at || !outcome_unpack(message, &outcome) || outcome.only_init_left)
		return false;
	if (job->has_ending) /* The container is being stopped, and that is the answer. */
		return true;
	if (session_client_return(&job->session_client) < 0)
		return true; /* The session has died, which ends the container. */
	kept_deduct(&job->kept, &outcome);
	job->outcome = outcome;
	job->kept.returned_at = clock_us();
	job_blame_memory(job);
	job->kept.memory_was_blamed |= job->has_ending;
	job->has_ending = false;

	auto_free char *hint = hint_for(job->profile, outcome.signs, outcome.status);
	auto_free char *text = job->message ? take_ptr(&job->message) : hint ? said(hint) : NULL;

	buf_add_str(&job->session_client.notice, text ? text : "");
	answer(job, outcome.status, buf_str(&job->session_client.notice));
	buf_free(&job->session_client.notice);
	return true;
}

static int record_refusal(struct job *job, const struct answer *refusal, struct error *err)
{
	auto_free char *reason = xstrdup(refusal->reason);

	keyring_mask(&job->keyring, reason);

	json_auto_t *record = record_of_refusal(&job->kept.next.request,
	                                        &(struct answer){ refusal->status, reason, "" });

	approvals_note_line(job, record);
	client_request_free(&job->kept.next);
	job->kept.next = (struct client_request){ 0 };
	return logger_append(&job->logger, record, err);
}

static void refuse(struct job *job, const struct answer *refusal)
{
	struct error err;
	auto_free char *failure = record_refusal(job, refusal, &err) < 0 ? said(err.text) : NULL;

	answer(job, failure ? STATUS_FAILED : refusal->status, failure ?: refusal->message);
}

bool kept_on_refused(struct job *job, const struct message *message)
{
	struct answer refusal;

	if (!answer_unpack(message, &refusal) || refusal.status == 0)
		return false;
	if (!job->has_ending)
		refuse(job, &refusal);
	return true;
}

static int check_next(const struct kept *kept, struct error *err)
{
	if (kept->stale)
		return error_msg(err,
		                 "%s since this script's container was made, which its jobs or "
		                 "descriptors have kept; run the script again",
		                 kept->stale);
	return client_request_check(&kept->next, err);
}

static bool on_request(struct job *job, const struct message *message)
{
	struct client_request *next = &job->kept.next;
	struct error err;

	next->client = job->client_request->client;
	job->kept.is_admitted = false;
	if (client_request_take(next, *message, &err) < 0)
		return false;
	strv_free(&next->request.env); /* Bash has its environment already. */

	auto_free char *failure = check_next(&job->kept, &err) < 0 ? said(err.text) : NULL;

	if (!failure && !job->has_ending)
		client_request_pass_on(next, &job->keyring, &job->runner);
	client_request_retire(next, &job->keyring);
	if (failure)
		refuse(job, &(struct answer){ STATUS_FAILED, err.text, failure });
	return true;
}

bool kept_hear_client(struct job *job, const struct message *message)
{
	if (!job->kept.returned_at || job->kept.next.client)
		return false;
	if (message->type == MESSAGE_ADMITTED)
		return on_admitted(job, message);
	if (message->type == MESSAGE_REQUEST)
		return job->kept.is_admitted && on_request(job, message);
	if (message->type == MESSAGE_SCRIPT_END)
		channel_offer(&job->runner, MESSAGE_SCRIPT_END, 0);
	return message->type == MESSAGE_SCRIPT_END;
}

int kept_advance(struct job *job, struct error *err)
{
	struct kept *kept = &job->kept;

	TRY(job_write_end(job, LOGGER_KEEP_SLOT, err));
	kept->memory_was_blamed |= job->has_ending;
	kept->cpu_us += job->outcome.cpu_us;
	kept->not_captured += job->outcome.not_captured;
	kept->returned_at = 0;
	client_request_free(job->client_request);
	*job->client_request = kept->next;
	kept->next = (struct client_request){ 0 };
	job->started_at = job->exec_bytes = job->execs_not_recorded = 0;
	job->has_ending = false;
	job->outcome = (struct outcome){ 0 };
	free(take_ptr(&job->reason));
	free(take_ptr(&job->message));
	return job_take_slot(job, job->client_request->request.line, err);
}

void kept_drop_next(struct job *job)
{
	struct error ignored; /* The command did not run, and its caller is told why. */

	if (job->kept.next.request.line)
		record_refusal(
			job,
			&(struct answer){ STATUS_FAILED, "the script's container had ended", "" },
			&ignored);
}
