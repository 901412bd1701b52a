#include "supervisor/approvals.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "audit/approval_store.h"
#include "base/clock.h"
#include "base/fd.h"
#include "base/text.h"
#include "supervisor/job.h"
#include "wire/network.h"

struct decision {
	enum logger_outcome outcome;
	char id[RECORD_ID_SIZE];
};

static const char *const ground_names[GROUND_COUNT] = {
	[GROUND_UNLISTED] = "unlisted",
	[GROUND_ASK] = "ask",
	[GROUND_DENIED] = "deny",
};

static char *granted_host(const json_t *grant)
{
	const char *host = approval_text(grant, "destination");
	uint64_t port = approval_number(grant, "port");
	bool is_web = !port || port == PORT_HTTP || port == PORT_HTTPS;

	if (is_web && !streq(host, LOCALHOST))
		return xstrdup(host);
	return xasprintf("%s:%" PRIu64, host, port);
}

void approvals_add_granted_hosts(struct job *job)
{
	auto_free char *path = approval_grants_path(job->engine->log_path);
	auto_strv struct strv hosts = { 0 };
	struct stat file;
	const char *id;
	json_t *grant;

	if (stat(path, &file) < 0 || file.st_size == 0)
		return;

	auto_close int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
	struct approval_store store = { .fd = fd };

	json_object_foreach(approval_store_entries(&store), id, grant)
		if (approval_has(grant, "user", job->user) &&
		    approval_has(grant, "ground", "unlisted") &&
		    !approval_has(grant, "destination", "") &&
		    approval_grant_holds(grant, job->profile->policy_read_ms))
			strv_push(&hosts, granted_host(grant));
	approval_store_free(&store);
	strv_sort_unique(&hosts);
	network_add_granted(&job->profile->network, &hosts);
}

/* The policy's group has no say over anyone's agent-sandbox. */
static json_t *subject_of(const struct job *job, const struct approval_request *request)
{
	json_t *subject = approval_subject(request);

	record_text(subject, "ground", ground_names[request->ground]);
	if (job->monitor->is_remote && job->profile->approvers)
		record_text(subject, "approvers", job->profile->approvers);
	return subject;
}

static int consult(struct job *job, const json_t *subject, const char *id, uint32_t flags,
                   struct decision *ret_decision, struct error *err)
{
	auto_buf struct buf body = { 0 };
	struct reader answer;

	*ret_decision = (struct decision){ .outcome = OUTCOME_TOO_LONG };
	flags |= job->profile->notify ? LOGGER_NOTIFIES : 0;
	flags |= job->approvals.is_over ? LOGGER_ONLY_REFUSE : 0;
	pack_u32(&body, flags);
	pack_str(&body, id);
	pack_u64(&body, job->profile->policy_read_ms);
	record_pack(subject, &body);
	if (body.len > LOGGER_SUBJECT_BYTES_MAX)
		return 0;
	TRY(logger_ask(&job->logger, LOGGER_CONSULT, &body, &answer, err));
	ret_decision->outcome = reader_u32(&answer);
	snprintf(ret_decision->id, RECORD_ID_SIZE, "%s", reader_str(&answer));
	return 0;
}

/* The caller frees it. */
static char *advice_for(const json_t *subject, const struct decision *decision)
{
	static const char *const causes[] = {
		[OUTCOME_NOBODY_TO_ASK] = "nobody is there to ask; ",
		[OUTCOME_TOO_MANY_WAIT] = "too many requests are waiting already; ",
		[OUTCOME_TIMED_OUT] = "nobody answered in time (ask_timeout); ",
	};
	const char *cause =
		decision->outcome < ARRAY_LEN(causes) ? causes[decision->outcome] : NULL;

	if (decision->outcome == OUTCOME_GRANTED)
		return xstrdup(
			"it is approved, and opens for the next command that gets a new container");
	if (decision->outcome == OUTCOME_TOO_LONG)
		return xstrdup("it is too long to be shown to a person, so it cannot be approved");
	if (!decision->id[0])
		return xstrdup("it cannot be approved, since the audit log's disk takes no more");
	if (decision->outcome == OUTCOME_DECLINED)
		return xasprintf("a person has said no (id %s)", decision->id);
	if (approval_has(subject, "ground", "deny"))
		return xasprintf("a deny cannot be approved (id %s)", decision->id);
	return xasprintf("%sa person can allow it with: sbshctl approve %s", cause ?: "",
	                 decision->id);
}

/* If this cannot be sent the sender has died, which is noticed where it is heard. */
static void reply(struct job *job, const struct waiting_request *request,
                  const struct decision *decision)
{
	bool is_approved = decision->outcome == OUTCOME_GRANTED;
	auto_free char *advice = is_approved ? NULL : advice_for(request->subject, decision);

	if (request->sender == &job->runner && (!job->started_at || job->kept.next.client))
		snprintf(job->approvals.refused_line, RECORD_ID_SIZE, "%s",
		         is_approved ? "" : decision->id);
	(void)approval_reply_send(request->sender,
	                          &(struct approval_reply){ request->number, is_approved,
	                                                    decision->id, advice ?: "" });
}

static int begin_waiting(struct job *job, struct waiting_request request, const char *id,
                         struct error *err)
{
	json_auto_t *record = record_fields("ask");
	auto_free char *notice =
		xasprintf("waiting up to %gs for a person's approval: sbshctl approve %s",
	                  (double)job->profile->ask_timeout_ms / 1000, id);

	if (job->approvals.waiting_count == LOGGER_WAITING_MAX)
		return error_msg(err, "the logger has let too many requests wait");
	memcpy(request.id, id, RECORD_ID_SIZE);
	request.deadline = clock_deadline(job->profile->ask_timeout_ms);
	json_incref(request.subject);
	job->approvals.waiting[job->approvals.waiting_count++] = request;
	record_text(record, "approval", id);
	approval_copy_subject(record, request.subject);
	TRY(logger_append(&job->logger, record, err));
	(void)network_text_send(&job->runner, NETWORK_NOTICE, notice);
	return 0;
}

/* A refused name gets its id with its `connect` record, from approvals_note_host(). */
static uint32_t flags_of(const struct approval_request *request)
{
	if (!request->is_preview)
		return 0;
	return LOGGER_PREVIEW | (request->host ? LOGGER_ONLY_LOOK : 0);
}

static int on_request(struct job *job, struct channel *sender, const struct message *message,
                      struct error *err)
{
	auto_buf struct buf scratch = { 0 };
	struct message masked = keyring_mask_report(&job->keyring, message, &scratch);
	auto_approval_request struct approval_request request = { 0 };
	struct waiting_request waiting = { .sender = sender };
	struct decision decision;

	if (!approval_request_unpack(masked.body, &waiting.number, &request) ||
	    (sender == &job->runner) != !request.host)
		return error_msg(err, "a request for approval is malformed");
	if (request.host)
		network_apply_idle_rules(&job->profile->network, &request);

	json_auto_t *subject = subject_of(job, &request);

	waiting.subject = subject;
	TRY(consult(job, subject, "", flags_of(&request), &decision, err));
	if (decision.outcome == OUTCOME_WAITING)
		return begin_waiting(job, waiting, decision.id, err);
	reply(job, &waiting, &decision);
	return 0;
}

/* With is_over, the request waits no longer. The last request takes the place of one that ends. */
static int reconsider(struct job *job, size_t index, bool is_over, struct error *err)
{
	struct approvals *approvals = &job->approvals;
	struct waiting_request *request = &approvals->waiting[index];
	struct decision decision;
	int result = consult(job, request->subject, request->id, is_over ? LOGGER_ONLY_REFUSE : 0,
	                     &decision, err);

	if (decision.outcome == OUTCOME_WAITING)
		return 0;
	if (decision.outcome == OUTCOME_REFUSED && clock_ms_until(request->deadline) == 0)
		decision.outcome = OUTCOME_TIMED_OUT;
	if (result == 0)
		reply(job, request, &decision);
	json_decref(request->subject);
	*request = approvals->waiting[--approvals->waiting_count];
	return result;
}

int approvals_hear(struct job *job, struct channel *sender, const struct message *message,
                   struct error *err)
{
	struct reader in = message_reader(message);
	uint32_t number = reader_u32(&in);

	if (message->type == APPROVAL_REQUEST)
		return on_request(job, sender, message, err);
	for (size_t i = 0; i < job->approvals.waiting_count; i++)
		if (job->approvals.waiting[i].sender == sender &&
		    job->approvals.waiting[i].number == number)
			return reconsider(job, i, true, err);
	return 0;
}

int approvals_advance(struct job *job, struct error *err)
{
	struct approvals *approvals = &job->approvals;

	while (job->logger.was_woken) {
		job->logger.was_woken = false;
		for (size_t i = approvals->waiting_count; i-- > 0;)
			TRY(reconsider(job, i, false, err));
	}
	for (size_t i = approvals->waiting_count; i-- > 0;)
		if (clock_ms_until(approvals->waiting[i].deadline) == 0)
			TRY(reconsider(job, i, true, err));
	return 0;
}

uint64_t approvals_deadline(const struct job *job)
{
	uint64_t first = NO_DEADLINE;

	for (size_t i = 0; i < job->approvals.waiting_count; i++)
		first = MIN(first, job->logger.was_woken ? 0 : job->approvals.waiting[i].deadline);
	return first;
}

void approvals_finish(struct job *job)
{
	struct error ignored; /* The `end` meets it again. */

	job->approvals.is_over = true;
	for (size_t i = job->approvals.waiting_count; i-- > 0;)
		(void)reconsider(job, i, true, &ignored);
}

int approvals_note_host(struct job *job, const char *host, uint16_t port, json_t *record,
                        char **ret_advice, struct error *err)
{
	auto_approval_request struct approval_request request = {
		.host = xstrdup(host),
		.port = port,
		.rule = network_host_denial(&job->profile->network, host, port),
	};
	struct decision decision;

	request.ground = request.rule ? GROUND_DENIED : GROUND_UNLISTED;

	json_auto_t *subject = subject_of(job, &request);

	TRY(consult(job, subject, "", LOGGER_PREVIEW, &decision, err));
	record_text(record, "approval", decision.id);
	*ret_advice = advice_for(subject, &decision);
	return 0;
}

void approvals_note_line(struct job *job, json_t *record)
{
	if (job->approvals.refused_line[0])
		record_text(record, "approval", job->approvals.refused_line);
	job->approvals.refused_line[0] = '\0';
}

/* If it fails, the logger asks again with a later record. */
void approvals_start_notifier(struct job *job)
{
	struct error err;

	if (!job->logger.needs_notifier)
		return;
	job->logger.needs_notifier = false;
	if (monitor_client_ask(job->monitor, MONITOR_START_NOTIFIER, NULL, NULL, &err) < 0)
		say("%s", err.text);
}
