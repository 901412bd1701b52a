/* A record's way through the logger: the share, the saved state, the log, syslog, the answer. */
#include <unistd.h>

#include "audit/files.h"
#include "base/contract.h"
#include "logger/grants.h"

/* The state comes first: the next logger can tell from the log whether the line followed. */
static int write_locked(struct logger *logger, struct client *client, struct buf *line)
{
	struct client_progress *progress = &client->state.progress;

	log_file_format(&logger->log, client->record, line);
	progress->seq = logger->log.head.seq + 1;
	progress->offset = logger->log.head.size;
	progress->len = line->len;
	TRY(clients_save(&logger->clients, client));
	return log_file_write(&logger->log, line);
}

static int write_record(struct logger *logger, struct client *client, struct buf *line)
{
	uint64_t *missed = &client->state.progress.not_in_syslog;

	if (event_is_last(client->record) && *missed + client->outbox.was_missed > 0) {
		record_number(client->record, "not_in_syslog", *missed + client->outbox.was_missed);
		*missed = 0;
	}
	TRY(log_file_lock(&logger->log));

	int result = write_locked(logger, client, line);

	log_file_unlock(&logger->log);
	return result;
}

static int append(struct logger *logger, struct client *client, struct error *err)
{
	struct client_state *state = &client->state;
	auto_buf struct buf line = { 0 };

	client->share.omitted = state->progress.omitted;

	int admitted = share_admit(&client->share, client->record, err);

	TRY(admitted);
	state->previous = state->progress;
	state->progress.serial = client->serial;
	state->progress.seq = 0;
	state->progress.omitted = client->share.omitted;
	event_advance(&state->progress, client->record, client->flags);

	int result = admitted ? write_record(logger, client, &line)
	                      : clients_save(&logger->clients, client);

	if (result < 0) {
		state->progress = state->previous;
		(void)clients_save(&logger->clients, client);
		return audit_cannot_write(logger->log.path, -result, err);
	}
	if (!admitted)
		return 0;
	syslog_outbox_fill(&client->outbox, client->record, line.data);
	if (client->flags & LOGGER_NOTIFIES)
		notify_offer(logger, client);
	if (approval_has(client->record, "event", "approve"))
		return approvers_apply(logger, client->record, err);
	return share_charge(&client->share, client->record, line.len + 1, err);
}

static int answer(struct logger *logger, struct client *client, bool was_missed)
{
	auto_buf struct buf receipt = { 0 };

	if (client->result < 0)
		return client_answer_failure(client, client->result, &client->error);
	pack_u64(&receipt, client->state.progress.seq);
	pack_u32(&receipt, !was_missed);
	pack_u32(&receipt, (client->flags & LOGGER_NOTIFIES) && notify_needs_start(logger, client));
	return client_answer(client, LOGGER_DONE, &receipt);
}

static int finish(struct logger *logger, struct client *client)
{
	bool was_missed = client->outbox.was_missed;

	/* A last record has counted itself. */
	client->state.progress.not_in_syslog += was_missed && !event_is_last(client->record);
	client->is_sending = false;
	syslog_outbox_free(&client->outbox);
	json_decref(take_ptr(&client->record));
	return answer(logger, client, was_missed);
}

int append_continue(struct logger *logger, struct client *client)
{
	if (!client->is_sending) {
		int room =
			event_is_last(client->record) ? syslog_sink_has_room(&logger->syslog) : 1;

		if (room == -EAGAIN)
			return 0;
		/* A client that cannot fetch the new file adds to the chain where it still ends. */
		if ((client->flags & LOGGER_CAN_RECONNECT) && log_file_was_rotated(&logger->log)) {
			json_decref(take_ptr(&client->record));
			return client_answer(client, LOGGER_ROTATED, NULL);
		}
		client->outbox.was_missed = room == 0;
		client->result = append(logger, client, &client->error);
		client->is_sending = true;
	}
	return syslog_outbox_flush(&client->outbox, &logger->syslog) ? finish(logger, client) : 0;
}

/* Syslog may have had the line. Its readers drop a second copy, and could not fill a gap. */
void append_repeat(struct logger *logger, struct client *client)
{
	const struct client_progress *progress = &client->state.progress;
	auto_buf struct buf line = { 0 };
	size_t len = progress->seq ? progress->len : 0;
	ssize_t got = pread(logger->log.fd, buf_reserve(&line, len), len, (off_t)progress->offset);

	buf_resize(&line, got > 0 ? (size_t)got : 0);
	client->record = record_parse(line.data, line.len);
	client->result = 0;
	client->is_sending = true;
	if (client->record && record_seq(client->record) == progress->seq) {
		syslog_outbox_fill(&client->outbox, client->record, line.data);
		return;
	}
	json_decref(client->record);
	client->record = json_object();
	client->outbox.was_missed = progress->seq != 0;
}

void append_lost_end(struct client *client)
{
	client->record = record_new("end", client->state.user, client->state.progress.id);
	record_number(client->record, "status", STATUS_FAILED);
	record_text(client->record, "why", "lost");
	client->serial = 0; /* Or it would pass for the answer to the client's last record. */
	/* After a rotation, it waits for the connection that brings the new file. */
	client->flags = LOGGER_CAN_RECONNECT;
}
