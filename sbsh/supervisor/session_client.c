#include "supervisor/session_client.h"

#include "base/clock.h"
#include "wire/session.h"

static void take_grant(struct session_client *client, struct bytes grant)
{
	struct reader in = reader_of(grant.data, grant.len);

	client->bytes_kept = reader_u64(&in);
	free(client->notice);
	client->notice = xstrdup(reader_str(&in));
}

void session_client_open(struct session_client *client, int fd, struct bytes grant)
{
	client->channel = channel_of(fd);
	take_grant(client, grant);
}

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
	take_grant(client, answer.body);
	return 0;
}

void session_client_release(struct session_client *client)
{
	tell(client, SESSION_RELEASE);
}

void session_client_close(struct session_client *client)
{
	channel_close(&client->channel);
	free(take_ptr(&client->notice));
}
