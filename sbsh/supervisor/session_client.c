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

static int end_command(struct session_client *client, enum session_message type)
{
	struct message answer;

	if (client->channel.fd < 0)
		return 0;
	tell(client, type);
	TRY(channel_wait(&client->channel, clock_deadline(SESSION_PATIENCE_MS), &answer));

	struct reader in = message_reader(&answer);

	reader_u32(&in);
	buf_add_str(&client->notice, reader_str(&in));
	return 0;
}

int session_client_return(struct session_client *client)
{
	return end_command(client, SESSION_RETURNED);
}

int session_client_release(struct session_client *client)
{
	return end_command(client, SESSION_RELEASE);
}

void session_client_close(struct session_client *client)
{
	channel_close(&client->channel);
}
