#include "supervisor/client_request.h"

#include <string.h>

#include "base/clock.h"
#include "client/client.h"

#define REQUEST_PATIENCE_MS 10000

int ticket_take(struct ticket *ticket, struct message message, struct error *err)
{
	ticket->streams = channel_take_fds(ticket->client, &message);
	ticket->asks_admission = message.type == MESSAGE_ADMIT;
	buf_add(&ticket->bytes, message.body.data, message.body.len);
	message.body.data = ticket->bytes.data;
	if (!request_unpack(&message, &ticket->request))
		return error_msg(err, "sbsh and sbshd are of different versions; restart sbshd");
	return 0;
}

static int receive(struct ticket *ticket, struct error *err)
{
	struct message message;
	int result = channel_wait(ticket->client, clock_deadline(REQUEST_PATIENCE_MS), &message);

	return result < 0 ? error_set(err, -result, "no command arrived")
	                  : ticket_take(ticket, message, err);
}

bool ticket_receive(struct channel *client, struct ticket *ret_ticket)
{
	struct error err;

	*ret_ticket = (struct ticket){ .client = client };
	client->bytes_max = REQUEST_BYTES_MAX;
	if (receive(ret_ticket, &err) == 0)
		return true;
	failure_send(client, MESSAGE_ANSWER, err.text);
	return false;
}

int ticket_check(const struct ticket *ticket, struct error *err)
{
	if (strlen(ticket->request.session) > SESSION_BYTES_MAX)
		return error_msg(err, "SBSH_SESSION is longer than the limit of %d bytes",
		                 SESSION_BYTES_MAX);
	return client_check_line(ticket->request.line, err);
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

bool ticket_may_have_state(struct channel *client)
{
	struct message message;

	return !peek(client, &message) || message.fd_count > STREAM_COUNT;
}

bool ticket_forward_unread(struct channel *client, struct channel *runner)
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
void ticket_pass_on(struct ticket *ticket, const struct keyring *keyring, struct channel *runner)
{
	auto_buf struct buf request = { 0 };

	keyring_mask_list(keyring, &ticket->request.env);
	request_pack(&ticket->request, &request);
	channel_send(runner, MESSAGE_REQUEST, &request, &ticket->streams);
}

void ticket_retire(struct ticket *ticket, const struct keyring *keyring)
{
	fd_list_close(&ticket->streams);
	mask_apply(&keyring->mask, ticket->bytes.data, ticket->bytes.len);
	keyring_mask_list(keyring, &ticket->request.args);
}

void ticket_free(struct ticket *ticket)
{
	request_free(&ticket->request);
	buf_free(&ticket->bytes);
	fd_list_close(&ticket->streams);
}
