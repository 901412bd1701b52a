#include "supervisor/session_client.h"

#include "base/clock.h"
#include "wire/session.h"

static void tell(struct session_client *client, enum session_message type)
{
	if (client->channel.fd >= 0)
		channel_send(&client->channel, type, NULL, NULL);
}

void session_client_settle(struct session_client *client)
{
	tell(client, SESSION_SETTLE);
}

int session_client_begin(struct session_client *client)
{
	struct message answer;

	if (client->channel.fd < 0)
		return 0;
	tell(client, SESSION_BEGIN);
	TRY(channel_wait(&client->channel, clock_deadline(SESSION_PATIENCE_MS), &answer));
	if (answer.type != SESSION_GRANT)
		return -ESTALE;

	struct reader in = message_reader(&answer);

	client->bytes_kept = reader_u64(&in);
	return 0;
}

/* Returns the answer's status. */
static int ask(struct session_client *client, enum session_message type, const struct buf *body,
               const struct fd_list *fds)
{
	struct message answer;

	if (client->channel.fd < 0)
		return 0;
	channel_send(&client->channel, type, body, fds);
	do
		TRY(channel_wait(&client->channel, clock_deadline(SESSION_PATIENCE_MS), &answer));
	while (answer.type == SESSION_END_JOB);

	struct reader in = message_reader(&answer);
	int status = (int)(reader_u32(&in) & INT32_MAX);

	buf_add_str(&client->notice, reader_str(&in));
	changed_files_unpack(&in, &client->changed);
	return status;
}

int session_client_return(struct session_client *client)
{
	return ask(client, SESSION_RETURNED, NULL, NULL);
}

int session_client_release(struct session_client *client, const char *reason)
{
	auto_buf struct buf body = { 0 };

	pack_str(&body, reason ?: "");
	return ask(client, SESSION_RELEASE, &body, NULL);
}

int session_client_detach(struct session_client *client, uint64_t max_jobs, const char *line,
                          int output_fd)
{
	auto_buf struct buf body = { 0 };

	pack_u64(&body, max_jobs);
	pack_str(&body, line);
	return ask(client, SESSION_DETACH, &body, &(struct fd_list){ { output_fd }, 1 });
}

int session_client_join_loopback(struct session_client *client, const struct strv *published,
                                 const struct fd_list *fds)
{
	auto_buf struct buf body = { 0 };

	pack_strv(&body, published);

	int status = ask(client, SESSION_JOIN_LOOPBACK, &body, fds);

	return status > 0 ? -status : status;
}

/* The request may have come in with the answer to SESSION_DETACH. */
int session_client_hear(struct session_client *client, const char **ret_reason)
{
	struct message message;
	int result = channel_wait(&client->channel, 0, &message);

	if (result < 0)
		return result == -ETIMEDOUT ? 0 : result;

	struct reader in = message_reader(&message);

	*ret_reason = reader_str(&in);
	return 1;
}

void session_client_close(struct session_client *client)
{
	channel_close(&client->channel);
}
