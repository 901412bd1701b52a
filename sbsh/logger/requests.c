/* All that the logger does for a connection. */
#include <inttypes.h>
#include <stdio.h>
#include <time.h>

#include "audit/files.h"
#include "base/contract.h"
#include "base/fd.h"
#include "base/text.h"
#include "logger/call.h"

int client_answer(struct client *client, enum logger_message type, const struct buf *body)
{
	return client->channel.fd < 0 ? 0 : channel_send(&client->channel, type, body, NULL);
}

int client_answer_failure(struct client *client, int result, const struct error *err)
{
	auto_buf struct buf body = { 0 };

	pack_u32(&body, (uint32_t)-result);
	pack_str(&body, err->text);
	return client_answer(client, LOGGER_FAILED, &body);
}

static int save_and_answer(const struct call *call, struct client *changed)
{
	int result = clients_save(&call->logger->clients, changed);
	struct error err;

	if (result == 0)
		return client_answer(call->client, LOGGER_DONE, NULL);
	result = audit_cannot_write(call->logger->log.path, -result, &err);
	return client_answer_failure(call->client, result, &err);
}

/* What is left of the earlier client is removed as one that never had a command. */
static void take_over(struct client *client, struct client *earlier)
{
	client->state = earlier->state;
	client->state.is_abandoned = client->state.may_return = false;
	client->file_index = earlier->file_index;
	client->share.unbilled = earlier->share.unbilled;
	channel_close(&earlier->channel);
	earlier->file_index = -1;
	earlier->is_bound = earlier->may_have_request = false;
	earlier->state = (struct client_state){ .is_abandoned = true };
	if (!earlier->is_sending)
		json_decref(take_ptr(&earlier->record));
}

static int on_bind(struct call *call)
{
	struct client *client = call->client;
	struct client_state *state = &client->state;
	uint32_t role = reader_u32(&call->in);
	const char *user = reader_str(&call->in);
	const char *id = reader_str(&call->in);
	bool has_limit = reader_u32(&call->in);
	uint64_t limit = reader_u64(&call->in);

	if (!reader_finish(&call->in) || role >= LOGGER_ROLE_COUNT ||
	    strlen(user) >= sizeof(state->user) || (id[0] && !record_is_id(id)))
		return -EPROTO;
	state->role = role;
	snprintf(state->user, sizeof(state->user), "%s", user);
	snprintf(state->bound_id, sizeof(state->bound_id), "%s", id);
	snprintf(state->progress.id, sizeof(state->progress.id), "%s", id);
	client->is_bound = true;
	if (call->fds.len > 0)
		log_file_adopt(&call->logger->log, take_fd(&call->fds.fds[0]));
	if (call->fds.len > 1)
		share_begin(&client->share, take_fd(&call->fds.fds[1]), user);
	if (has_limit)
		share_set_limit(&client->share, limit);

	struct client *earlier = clients_find_earlier(&call->logger->clients, client);

	if (earlier)
		take_over(client, earlier);
	return 0;
}

/* One that has lost its connection to a killed logger is about to come back. */
static bool is_running(const struct client *client)
{
	const struct client_state *state = &client->state;

	return state->progress.holds_slot &&
	       (client->channel.fd >= 0 || (state->progress.has_started && !state->is_abandoned));
}

static uint64_t count_running(const struct clients *clients, const char *user)
{
	uint64_t count = 0;

	for (size_t i = 0; i < clients->len; i++)
		count += is_running(clients->items[i]) &&
		         !clients->items[i]->state.progress.is_job &&
		         streq(clients->items[i]->state.user, user);
	return count;
}

static int on_admit(struct call *call)
{
	struct client_state *state = &call->client->state;
	uint64_t max = reader_u64(&call->in);
	struct timespec now = { 0 };
	struct error err;

	state->pid = reader_u32(&call->in);
	state->line_len = reader_u64(&call->in);
	snprintf(state->line, sizeof(state->line), "%s", reader_str(&call->in));
	if (!reader_finish(&call->in) || state->progress.is_over)
		return -EPROTO;
	if (!state->progress.holds_slot &&
	    count_running(&call->logger->clients, state->user) >= max) {
		error_format(&err, 0,
		             "%s is at its limit of commands at once (max_commands = %" PRIu64
		             "); try again when one has ended",
		             state->user, max);
		return client_answer_failure(call->client, -EBUSY, &err);
	}
	clock_gettime(CLOCK_REALTIME, &now);
	state->admitted_us = (uint64_t)now.tv_sec * 1000000 + (uint64_t)now.tv_nsec / 1000;
	state->progress.holds_slot = true;
	return save_and_answer(call, call->client);
}

static int on_record(struct call *call)
{
	struct client *client = call->client;
	struct error err;

	client->serial = reader_u64(&call->in);
	client->flags = reader_u32(&call->in);
	if (client->flags & LOGGER_NOTIFIES) {
		free(client->notify);
		client->notify = xstrndup(reader_str(&call->in), NOTIFY_PATH_SIZE);
	}

	json_auto_t *fields = record_unpack(&call->in);

	if (fields && client->serial == client->state.progress.serial)
		append_repeat(call->logger, client);
	else if (fields)
		client->record = event_accept(client, fields);
	if (client->record)
		return 0;
	error_format(&err, 0, "the audit log does not take this record from this connection");
	return client_answer_failure(client, -EPERM, &err);
}

/* One command to an answer, the first after the given id, so that any number fit. */
static int on_list(struct call *call)
{
	const struct clients *clients = &call->logger->clients;
	const char *after = reader_str(&call->in);
	const struct client_state *next = NULL;
	auto_buf struct buf body = { 0 };

	for (size_t i = 0; i < clients->len; i++) {
		const struct client_state *state = &clients->items[i]->state;

		if (is_running(clients->items[i]) && strcmp(state->progress.id, after) > 0 &&
		    (!next || strcmp(state->progress.id, next->progress.id) < 0))
			next = state;
	}
	if (next) {
		pack_str(&body, next->progress.id);
		pack_str(&body, next->user);
		pack_u32(&body, next->pid);
		pack_u64(&body, next->admitted_us);
		pack_u64(&body, next->line_len);
		pack_str(&body, next->line);
	}
	return client_answer(call->client, LOGGER_DONE, &body);
}

/* The command is stopped even if the log has no room for the record. A repeat adds no record. */
static int on_stop(struct call *call)
{
	const struct clients *clients = &call->logger->clients;
	const char *id = reader_str(&call->in);
	const char *by = reader_str(&call->in);
	struct client *owner = call->client;

	for (size_t i = 0; i < clients->len; i++) {
		struct client *command = clients->items[i];

		if (!is_running(command) || !streq(command->state.progress.id, id))
			continue;
		(void)client_answer(command, LOGGER_STOP, NULL);
		if (streq(command->killed, id) || owner->record)
			continue;
		memcpy(command->killed, command->state.progress.id, RECORD_ID_SIZE);
		owner->flags = 0;
		owner->record = record_new("kill", command->state.user, id);
		record_text(owner->record, "by", by);
	}
	return owner->record ? 0 : client_answer(owner, LOGGER_DONE, NULL);
}

static int on_abandon(struct call *call)
{
	struct clients *clients = &call->logger->clients;
	const char *id = reader_str(&call->in);

	if (call->fds.len > 0)
		released_note_adopt(clients, call->fds.fds[0], id);
	for (size_t i = 0; i < clients->len; i++) {
		struct client_state *state = &clients->items[i]->state;

		if (state->role == LOGGER_COMMAND && streq(state->bound_id, id)) {
			state->is_abandoned = true;
			return save_and_answer(call, clients->items[i]);
		}
	}
	return client_answer(call->client, LOGGER_DONE, NULL);
}

#define UNBOUND (1U << LOGGER_ROLE_COUNT)
#define ROLE(role) (1U << (role))

static const struct handler {
	enum logger_message type;
	unsigned roles;
	int (*handle)(struct call *call);
} handlers[] = {
	/* Once, and before the log's owner lets anyone else have the connection. */
	{ LOGGER_BIND, UNBOUND, on_bind },
	/* It changes only how this connection's command is listed. */
	{ LOGGER_ADMIT, ROLE(LOGGER_COMMAND), on_admit },
	/* The role limits the event, and the user and the id come from the binding: events.c. */
	{ LOGGER_RECORD, ~UNBOUND, on_record },
	/* These reach other commands, so the owner hands no such connection on. */
	{ LOGGER_LIST, ROLE(LOGGER_OWNER), on_list },
	{ LOGGER_STOP, ROLE(LOGGER_OWNER), on_stop },
	{ LOGGER_ABANDON, ROLE(LOGGER_OWNER), on_abandon },
	/* It reaches only the grants and refusals of the binding's account, and grants nothing. */
	{ LOGGER_CONSULT, ROLE(LOGGER_COMMAND), grants_on_consult },
	/* Once, and before sbsh-daemon lets the approver have the connection. */
	{ LOGGER_NARROW, ROLE(LOGGER_DAEMON), approvers_on_narrow },
	/* An approver sees and decides only for the accounts whose policy names its group. */
	{ LOGGER_LIST_APPROVALS, ROLE(LOGGER_OWNER) | ROLE(LOGGER_APPROVER), approvers_on_list },
	{ LOGGER_DECIDE, ROLE(LOGGER_OWNER) | ROLE(LOGGER_APPROVER), approvers_on_decide },
	/* It gets only the records of the binding's account. */
	{ LOGGER_NEXT_RECORD, ROLE(LOGGER_NOTIFIER), notify_on_next },
};

int request_handle(struct logger *logger, struct client *client, const struct message *request)
{
	struct call call = { logger, client, message_reader(request),
		             channel_take_fds(&client->channel, request) };
	unsigned role = client->is_bound ? ROLE(client->state.role) : UNBOUND;
	int result = -EPROTO;

	for (size_t i = 0; i < ARRAY_LEN(handlers); i++)
		if (handlers[i].type == request->type && (handlers[i].roles & role))
			result = handlers[i].handle(&call);
	fd_list_close(&call.fds);
	return result;
}
