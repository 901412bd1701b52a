#include "supervisor/client_request.h"

#include <string.h>

#include "base/clock.h"
#include "client/client.h"

#define REQUEST_PATIENCE_MS 10000

int client_request_take(struct client_request *client_request, struct message message,
                        struct error *err)
{
	client_request->streams = channel_take_fds(client_request->client, &message);
	client_request->asks_admission = message.type == MESSAGE_ADMIT;
	buf_add(&client_request->bytes, message.body.data, message.body.len);
	message.body.data = client_request->bytes.data;
	if (!request_unpack(&message, &client_request->request))
		return error_msg(err, "sbsh and sbshd are of different versions; restart sbshd");
	return 0;
}

static int receive(struct client_request *client_request, struct error *err)
{
	struct message message;
	int result =
		channel_wait(client_request->client, clock_deadline(REQUEST_PATIENCE_MS), &message);

	return result < 0 ? error_set(err, -result, "no command arrived")
	                  : client_request_take(client_request, message, err);
}

bool client_request_receive(struct channel *client, struct client_request *ret_client_request)
{
	struct error err;

	*ret_client_request = (struct client_request){ .client = client };
	client->bytes_max = REQUEST_BYTES_MAX;
	if (receive(ret_client_request, &err) == 0)
		return true;
	failure_send(client, MESSAGE_ANSWER, err.text);
	return false;
}

int client_request_check(const struct client_request *client_request, struct error *err)
{
	if (strlen(client_request->request.session) > SESSION_BYTES_MAX)
		return error_msg(err, "SBSH_SESSION is longer than the limit of %d bytes",
		                 SESSION_BYTES_MAX);
	return client_check_line(client_request->request.line, err);
}

/* False unless a message has arrived whole. It is still to be received. */
static bool peek(struct channel *client, struct message *ret_message)
{
	client->bytes_max = REQUEST_BYTES_MAX;
	if (channel_fill(client) < 0 || channel_next(client, ret_message) <= 0)
		return false;
	client->consumed = 0;
	return true;
}

bool client_request_may_have_state(struct channel *client)
{
	struct message message;

	return !peek(client, &message) || message.fd_count > STREAM_COUNT;
}

bool client_request_forward_unread(struct channel *client, struct channel *runner)
{
	struct message message;

	if (!peek(client, &message))
		return false;

	struct buf body = { .data = (char *)message.body.data, .len = message.body.len };
	struct fd_list streams = client->received_fds;

	streams.len = message.fd_count;
	return message.type == MESSAGE_REQUEST &&
	       channel_send(runner, MESSAGE_REQUEST, &body, &streams) == 0;
}

/* No variable of the caller's brings a secret in. */
void client_request_pass_on(struct client_request *client_request, const struct keyring *keyring,
                            struct channel *runner)
{
	auto_buf struct buf request = { 0 };

	keyring_mask_list(keyring, &client_request->request.env);
	request_pack(&client_request->request, &request);
	channel_send(runner, MESSAGE_REQUEST, &request, &client_request->streams);
}

void client_request_retire(struct client_request *client_request, const struct keyring *keyring)
{
	fd_list_close(&client_request->streams);
	mask_apply(&keyring->mask, client_request->bytes.data, client_request->bytes.len);
	keyring_mask_list(keyring, &client_request->request.args);
}

void client_request_free(struct client_request *client_request)
{
	request_free(&client_request->request);
	buf_free(&client_request->bytes);
	fd_list_close(&client_request->streams);
}
