/* What the logger answers when a command's rules have refused something. */
#include "logger/grants.h"

#include "base/clock.h"
#include "base/text.h"
#include "logger/call.h"

#define REFUSALS_MAX 128 /* For each account. */

struct consultation {
	struct logger *logger;
	struct client *client;
	uint32_t flags;
	const char *id; /* Of the entry that waits, or "". */
	uint64_t policy_read_ms;
	json_t *request; /* An entry without its id and times. */
};

bool grants_is_waiting(const struct logger *logger, const char *id)
{
	for (size_t i = 0; i < logger->clients.len; i++)
		if (logger->clients.items[i]->channel.fd >= 0 &&
		    json_object_get(logger->clients.items[i]->waits, id))
			return true;
	return false;
}

void grants_wake_waiting(const struct logger *logger)
{
	for (size_t i = 0; i < logger->clients.len; i++) {
		struct client *client = logger->clients.items[i];

		if (json_object_size(client->waits) > 0 && !client->was_woken) {
			client->was_woken = true;
			(void)client_answer(client, LOGGER_WAKE, NULL);
		}
	}
}

size_t grants_count(struct approval_store *store, const char *user)
{
	json_t *entries = approval_store_entries(store);
	size_t count = 0;
	const char *id;
	json_t *entry;
	void *next;

	json_object_foreach_safe(entries, next, id, entry)
	{
		if (approval_has_expired(entry))
			(void)approval_store_remove(store, id);
		else
			count += approval_has(entry, "user", user);
	}
	return count;
}

static bool agree(const json_t *one, const json_t *other, const char *key)
{
	return approval_has(one, key, approval_text(other, key));
}

static bool is_partial(const json_t *entry)
{
	return json_is_true(json_object_get(entry, "partial"));
}

/* A host that was refused by its name alone is granted before any method is known. */
static bool takes_method(const json_t *grant, const json_t *request)
{
	return agree(grant, request, "method") ||
	       (approval_has(grant, "method", "") && !approval_has(request, "method", "tunnel"));
}

/* A yes to one ask of a host says nothing about its other asks, which may name other paths. */
static bool answers_ask(const json_t *grant, const json_t *request)
{
	return agree(grant, request, "ground") &&
	       (approval_has(request, "destination", "") || agree(grant, request, "rule"));
}

static bool covers(const struct consultation *call, const json_t *grant)
{
	const json_t *request = call->request;

	if (!agree(grant, request, "user") || !approval_grant_holds(grant, call->policy_read_ms) ||
	    (approval_has(request, "ground", "ask") && !answers_ask(grant, request)))
		return false;
	/* The line check only lets the line begin. The gate asks again, about the real exec. */
	if (call->flags & LOGGER_PREVIEW)
		return agree(grant, request, "subject") ||
		       (is_partial(request) && !is_partial(grant) && agree(grant, request, "path"));
	return agree(grant, request, "subject") && agree(grant, request, "digest") &&
	       takes_method(grant, request);
}

/* A grant for once is kept for the request that it answers, while that request waits. */
static json_t *find_grant(const struct consultation *call)
{
	json_t *grants = approval_store_entries(&call->logger->grants);
	json_t *own = json_object_get(grants, call->id);
	const char *id;
	json_t *grant;

	if (own && covers(call, own))
		return own;
	json_object_foreach(grants, id, grant)
		if (covers(call, grant) && !(approval_has(grant, "decision", "once") &&
		                             grants_is_waiting(call->logger, id)))
			return grant;
	return NULL;
}

static int use_grant(const struct consultation *call, json_t *grant)
{
	struct approval_store *grants = &call->logger->grants;

	if ((call->flags & LOGGER_PREVIEW) && !is_partial(grant))
		return 0;
	if (approval_has(grant, "decision", "once"))
		return approval_store_remove(grants, approval_text(grant, "approval"));
	if (agree(grant, call->request, "method") || approval_has(grant, "decision", "always"))
		return 0;
	record_text(grant, "method", approval_text(call->request, "method"));
	return approval_store_put(grants, grant);
}

/* A command that repeats what was refused gets the same id again. */
static json_t *find_repeated(const struct consultation *call)
{
	static const char *const keys[] = { "id",     "user", "ground", "subject", "digest",
		                            "method", "url",  "cwd",    "decision" };
	const char *id;
	json_t *entry;

	json_object_foreach(approval_store_entries(&call->logger->refusals), id, entry) {
		size_t same = 0;

		while (same < ARRAY_LEN(keys) && agree(entry, call->request, keys[same]))
			same++;
		if (same == ARRAY_LEN(keys) && !grants_is_waiting(call->logger, id))
			return entry;
	}
	return NULL;
}

static void drop_oldest_refusal(struct logger *logger, const char *user)
{
	const char *id;
	json_t *entry;

	json_object_foreach(approval_store_entries(&logger->refusals), id, entry) {
		if (approval_has(entry, "user", user) && !grants_is_waiting(logger, id)) {
			(void)approval_store_remove(&logger->refusals, id);
			return;
		}
	}
}

/* A command's first refusal has the command's id. */
static json_t *add_refusal(const struct consultation *call)
{
	struct client *client = call->client;
	struct approval_store *refusals = &call->logger->refusals;
	const char *command = client->state.progress.id;
	char new_id[RECORD_ID_SIZE];
	bool is_first = !streq(client->refused_in, command) && record_is_id(command) &&
	                !json_object_get(approval_store_entries(refusals), command) &&
	                !json_object_get(approval_store_entries(&call->logger->grants), command);

	if (grants_count(refusals, client->state.user) >= REFUSALS_MAX)
		drop_oldest_refusal(call->logger, client->state.user);
	record_new_id(new_id);
	memcpy(client->refused_in, command, RECORD_ID_SIZE);
	record_text(call->request, "approval", is_first ? command : new_id);
	record_number(call->request, "at", clock_epoch_ms());
	record_number(call->request, "until", clock_epoch_ms() + APPROVAL_KEEP_MS);
	return approval_store_put(refusals, call->request) < 0 ? NULL : call->request;
}

static json_t *find_own_refusal(const struct consultation *call)
{
	json_t *entry = json_object_get(approval_store_entries(&call->logger->refusals), call->id);

	return agree(entry, call->request, "user") && agree(entry, call->request, "subject") ? entry
	                                                                                     : NULL;
}

static enum logger_outcome begin_waiting(const struct consultation *call, const json_t *entry)
{
	const struct clients *clients = &call->logger->clients;
	bool has_audience = call->flags & LOGGER_NOTIFIES;
	size_t waiting = 0;

	for (size_t i = 0; i < clients->len; i++) {
		const struct client *other = clients->items[i];

		if (other->channel.fd < 0)
			continue;
		has_audience |= other->is_watching && approvers_may_decide(other, entry);
		if (streq(other->state.user, call->client->state.user))
			waiting += json_object_size(other->waits);
	}
	if (!has_audience)
		return OUTCOME_NOBODY_TO_ASK;
	if (waiting >= LOGGER_WAITING_MAX)
		return OUTCOME_TOO_MANY_WAIT;
	call->client->waits = call->client->waits ?: json_object();
	record_set(call->client->waits, approval_text(entry, "approval"), json_true());
	return OUTCOME_WAITING;
}

/* ret_entry gets the grant or the refusal, or NULL if that cannot be saved. */
static enum logger_outcome consult(const struct consultation *call, json_t **ret_entry)
{
	json_t *own = find_own_refusal(call);
	bool is_declined = approval_has(own, "decision", "refuse");
	bool may_pass = !is_declined && !(call->flags & LOGGER_ONLY_REFUSE) &&
	                !approval_has(call->request, "ground", "deny");
	json_auto_t *grant = may_pass ? json_incref(find_grant(call)) : NULL;

	json_object_del(call->client->waits, call->id);
	if (grant && use_grant(call, grant) == 0) {
		*ret_entry = take_ptr(&grant);
		return OUTCOME_GRANTED;
	}
	if (call->flags & LOGGER_ONLY_LOOK)
		return OUTCOME_REFUSED;
	*ret_entry = json_incref(own ?: find_repeated(call) ?: add_refusal(call));
	if (is_declined)
		return OUTCOME_DECLINED;
	if (!*ret_entry || !may_pass || !approval_has(call->request, "ground", "ask"))
		return OUTCOME_REFUSED;
	return begin_waiting(call, *ret_entry);
}

int grants_on_consult(struct call *call)
{
	struct consultation consultation = { call->logger, call->client,
		                             .flags = reader_u32(&call->in) };
	json_auto_t *request = json_object();
	json_auto_t *entry = NULL;
	auto_buf struct buf answer = { 0 };

	consultation.id = reader_str(&call->in);
	consultation.policy_read_ms = reader_u64(&call->in);
	consultation.request = request;

	json_auto_t *fields =
		call->in.left > LOGGER_SUBJECT_BYTES_MAX ? NULL : record_unpack(&call->in);

	approval_copy_subject(request, fields);
	record_text(request, "subject", approval_text(fields, "subject"));
	record_text(request, "ground", approval_text(fields, "ground"));
	record_text(request, "approvers", approval_text(fields, "approvers"));
	record_text(request, "user", call->client->state.user);
	record_text(request, "id", call->client->state.progress.id);
	call->client->was_woken = false;
	pack_u32(&answer, fields ? consult(&consultation, &entry) : OUTCOME_TOO_LONG);
	pack_str(&answer, approval_text(entry, "approval"));
	return client_answer(call->client, LOGGER_DONE, &answer);
}
