#include "audit/logger_client.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "audit/record_mask.h"
#include "audit/token_mask.h"
#include "base/clock.h"

/* A request that so many loggers in a row have not answered may be what kills them. */
#define TRIES_MAX 20

struct logger_client logger_client_of(int fd)
{
	return (struct logger_client){ .channel = channel_of(fd) };
}

void logger_client_close(struct logger_client *client)
{
	channel_close(&client->channel);
}

static int logger_is_gone(struct error *err)
{
	error_format(err, 0, "cannot write the audit log: " LOGGER_NAME " does not answer");
	error_advise(err, "nothing runs unrecorded, so check that it is installed and can start");
	return -EPIPE;
}

static bool note_unasked(struct logger_client *client, const struct message *message)
{
	client->was_told_to_stop |= message->type == LOGGER_STOP;
	client->was_woken |= message->type == LOGGER_WAKE;
	return message->type == LOGGER_STOP || message->type == LOGGER_WAKE;
}

static int await_answer(struct logger_client *client, struct message *ret_answer)
{
	for (;;) {
		TRY(channel_wait(&client->channel, NO_DEADLINE, ret_answer));
		if (!note_unasked(client, ret_answer))
			return 0;
	}
}

int logger_reconnect(struct logger_client *client, struct error *err)
{
	int fd = client->connect ? client->connect(client->context, err) : logger_is_gone(err);

	TRY(fd);
	channel_close(&client->channel);
	client->channel = channel_of(fd);
	client->was_woken = true;
	return 0;
}

/* A LOGGER_STOP may have been read together with the answer before it. */
static void take_unasked(struct logger_client *client)
{
	struct message message;

	while (channel_next(&client->channel, &message) > 0)
		note_unasked(client, &message);
}

int logger_hear(struct logger_client *client, struct error *err)
{
	if (channel_fill(&client->channel) < 0) {
		channel_close(&client->channel);
		return logger_reconnect(client, err);
	}
	take_unasked(client);
	return 0;
}

static int read_answer(const struct message *answer, struct reader *ret_answer, struct error *err)
{
	*ret_answer = message_reader(answer);
	if (answer->type == LOGGER_DONE)
		return 0;

	int errnum = (int)reader_u32(ret_answer);

	error_format(err, 0, "%s", reader_str(ret_answer));
	return errnum > 0 ? -errnum : -EIO;
}

int logger_ask(struct logger_client *client, enum logger_message type, const struct buf *body,
               struct reader *ret_answer, struct error *err)
{
	/* Closed before the logger has bound its successor, it would pass for a lost command. */
	auto_channel struct channel earlier = channel_of(-1);
	struct message answer;

	for (int tries = 0; tries < TRIES_MAX; tries++) {
		if (client->channel.fd < 0)
			TRY(logger_reconnect(client, err));

		int result = channel_send(&client->channel, type, body, NULL);

		if (result == -EMSGSIZE)
			return error_msg(err, "a record is too large for the audit log");
		if (result == 0 && await_answer(client, &answer) == 0) {
			take_unasked(client);
			if (answer.type != LOGGER_ROTATED)
				return read_answer(&answer, ret_answer, err);
		} else if (earlier.fd >= 0) {
			channel_close(&client->channel);
			continue;
		}
		channel_close(&earlier);
		earlier = client->channel;
		client->channel = channel_of(-1);
	}
	return logger_is_gone(err);
}

int logger_admit(struct logger_client *client, uint64_t max_commands, const char *line,
                 struct error *err)
{
	auto_buf struct buf body = { 0 };
	char shown[LOGGER_LINE_SIZE];
	size_t len = strlen(line);
	struct reader answer;

	snprintf(shown, sizeof(shown), "%s", line);
	token_mask(shown, strlen(shown), len < sizeof(shown) ? TEXT_ENDS : TEXT_IS_CUT);
	pack_u64(&body, max_commands);
	pack_u32(&body, (uint32_t)getpid());
	pack_u64(&body, len);
	pack_str(&body, shown);
	return logger_ask(client, LOGGER_ADMIT, &body, &answer, err);
}

int logger_append_with(struct logger_client *client, json_t *record, unsigned flags,
                       struct error *err)
{
	auto_buf struct buf body = { 0 };
	struct reader answer;

	/* A login and its logout have one id, and must not have one serial number too. */
	if (client->serial == 0)
		client->serial = (uint64_t)arc4random() << 31;
	record_mask_tokens(record);
	pack_u64(&body, ++client->serial);
	flags |= client->connect ? LOGGER_CAN_RECONNECT : 0;
	pack_u32(&body, flags | (client->notify ? LOGGER_NOTIFIES : 0));
	if (client->notify)
		pack_str(&body, client->notify);
	record_pack(record, &body);
	TRY(logger_ask(client, LOGGER_RECORD, &body, &answer, err));
	client->receipt.seq = reader_u64(&answer);
	client->receipt.is_in_syslog = reader_u32(&answer);
	client->needs_notifier |= reader_u32(&answer);
	return 0;
}

int logger_append(struct logger_client *client, json_t *record, struct error *err)
{
	return logger_append_with(client, record, 0, err);
}

struct owner {
	const char *log_path;
	struct logger_binding binding;
};

static int connect_as_owner(void *context, struct error *err)
{
	const struct owner *owner = context;

	return logger_connect(owner->log_path, &owner->binding, err);
}

int logger_append_once(const char *log_path, const struct logger_binding *binding, json_t *record,
                       struct error *err)
{
	auto_logger_client struct logger_client client = logger_client_of(-1);
	struct owner owner = { log_path, *binding };

	if (!owner.binding.id[0])
		record_new_id(owner.binding.id);
	client.connect = connect_as_owner;
	client.context = &owner;
	return logger_append(&client, record, err);
}
