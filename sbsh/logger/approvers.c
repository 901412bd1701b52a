/* What the logger does for `sbshctl approve`. */
#include "audit/record_mask.h"
#include "base/clock.h"
#include "base/text.h"
#include "logger/call.h"
#include "logger/grants.h"

#define APPROVER_REQUEST_BYTES_MAX 8192

bool approvers_may_decide(const struct client *client, const json_t *entry)
{
	return client->state.role == LOGGER_OWNER ||
	       (client->approver && !approval_has(entry, "user", client->approver) &&
	        strv_contains(&client->approver_groups, approval_text(entry, "approvers")));
}

int approvers_on_narrow(struct call *call)
{
	struct client *client = call->client;

	client->state.role = LOGGER_APPROVER;
	client->approver = xstrdup(reader_str(&call->in));
	client->channel.bytes_max = APPROVER_REQUEST_BYTES_MAX;
	reader_strv(&call->in, &client->approver_groups);
	return reader_finish(&call->in) ? client_answer(client, LOGGER_DONE, NULL) : -EPROTO;
}

/* One entry to an answer, the first after the given id, so that any number fit. */
int approvers_on_list(struct call *call)
{
	struct logger *logger = call->logger;
	uint32_t list = reader_u32(&call->in);
	const char *after = reader_str(&call->in);
	json_t *entries =
		approval_store_entries(list == LIST_GRANTS ? &logger->grants : &logger->refusals);
	auto_buf struct buf body = { 0 };
	const char *next = NULL;
	const char *id;
	json_t *entry;

	call->client->is_watching |= list == LIST_WATCHED;
	json_object_foreach(entries, id, entry)
		if (strcmp(id, after) > 0 && (!next || strcmp(id, next) < 0) &&
		    !approval_has_expired(entry) && approvers_may_decide(call->client, entry) &&
		    (list != LIST_WATCHED || grants_is_waiting(logger, id)))
			next = id;
	if (next) {
		pack_u32(&body, grants_is_waiting(logger, next));
		record_pack(json_object_get(entries, next), &body);
	}
	return client_answer(call->client, LOGGER_DONE, &body);
}

static int check_grant(const struct call *call, const json_t *entry, const char *decision,
                       struct error *err)
{
	const char *user = approval_text(entry, "user");
	const char *id = approval_text(entry, "approval");
	struct approval_store *grants = &call->logger->grants;
	const json_t *earlier = json_object_get(approval_store_entries(grants), id);

	if (approval_has(entry, "ground", "deny"))
		return error_msg(err, "%s cannot be approved, since the policy denies it: %.200s",
		                 id, approval_text(entry, "rule"));
	if (streq(decision, "always") && call->client->state.role != LOGGER_OWNER)
		return error_msg(err, "only root can approve for always");
	if (approval_has(earlier, "decision", "always"))
		return error_msg(err, "%s is approved for always already", id);
	if (!earlier && grants_count(grants, user) >= GRANTS_MAX)
		return error_msg(err, "%s is at the limit of %d grants; revoke some", user,
		                 GRANTS_MAX);
	return 0;
}

static bool is_granted(struct logger *logger, const json_t *entry)
{
	const json_t *grant = json_object_get(approval_store_entries(&logger->grants),
	                                      approval_text(entry, "approval"));

	return grant && !approval_has_expired(grant);
}

static int check_decision(const struct call *call, const json_t *entry, const char *decision,
                          struct error *err)
{
	if (!entry || approval_has_expired(entry) || !approvers_may_decide(call->client, entry))
		return error_msg(err, "there is nothing with that id for you to decide");
	if (text_lists("once for always", decision))
		return check_grant(call, entry, decision, err);
	if (approval_has(entry, "decision", "always") && call->client->state.role != LOGGER_OWNER)
		return error_msg(err, "only root can take back what is approved for always");
	if (streq(decision, "refuse") && is_granted(call->logger, entry))
		return error_msg(err, "it is approved; take that back with --revoke");
	return text_lists("refuse revoke", decision) ? 0 : error_msg(err, "that is no decision");
}

/* The decision takes effect when its record is in the log. */
int approvers_on_decide(struct call *call)
{
	struct client *client = call->client;
	const char *id = reader_str(&call->in);
	const char *decision = reader_str(&call->in);
	uint64_t duration_ms = reader_u64(&call->in);
	const char *by = reader_str(&call->in);
	struct approval_store *store =
		streq(decision, "revoke") ? &call->logger->grants : &call->logger->refusals;
	json_auto_t *entry = json_incref(json_object_get(approval_store_entries(store), id));
	struct error err;

	if (!reader_finish(&call->in) || duration_ms > LOGGER_GRANT_MS_MAX)
		return -EPROTO;
	if (check_decision(call, entry, decision, &err) < 0)
		return client_answer_failure(client, -EPERM, &err);
	client->flags = LOGGER_CAN_RECONNECT;
	client->record =
		record_new("approve", approval_text(entry, "user"), approval_text(entry, "id"));
	record_text(client->record, "approval", id);
	record_text(client->record, "decision", decision);
	record_text(client->record, "by", client->approver ?: by);
	if (streq(decision, "for"))
		record_number(client->record, "duration_ms", duration_ms);
	approval_copy_subject(client->record, entry);
	record_mask_tokens(client->record);
	return 0;
}

static int add_grant(struct logger *logger, const json_t *refusal, const json_t *record)
{
	json_auto_t *grant = json_deep_copy(refusal);
	uint64_t now = clock_epoch_ms();

	record_number(grant, "at", now);
	if (approval_has(record, "decision", "always"))
		json_object_del(grant, "until");
	else
		record_number(grant, "until",
		              now + (approval_number(record, "duration_ms") ?: APPROVAL_KEEP_MS));
	record_text(grant, "decision", approval_text(record, "decision"));
	record_text(grant, "by", approval_text(record, "by"));
	return approval_store_put(&logger->grants, grant);
}

static int apply(struct logger *logger, const json_t *record)
{
	const char *id = approval_text(record, "approval");
	json_t *refusal = json_object_get(approval_store_entries(&logger->refusals), id);
	bool is_declined = approval_has(record, "decision", "refuse");

	if (approval_has(record, "decision", "revoke"))
		return approval_store_remove(&logger->grants, id);
	if (!refusal)
		return -ENOENT;
	if (!is_declined)
		TRY(add_grant(logger, refusal, record));
	record_text(refusal, "decision", is_declined ? "refuse" : "approve");
	return approval_store_put(&logger->refusals, refusal);
}

int approvers_apply(struct logger *logger, const json_t *record, struct error *err)
{
	int result = apply(logger, record);

	grants_wake_waiting(logger);
	return result < 0 ? error_set(err, -result, "cannot save the decision") : 0;
}
