#include "proxy/approval.h"

#include <stdio.h>

#include "proxy/client_connection.h"

const struct net_rule approved_rule = { .text = "approved by a person" };

/* If a message cannot be sent, the supervisor has gone, which ends the proxy. */
void approval_wait_begin(struct approval_wait *wait, struct client_connection *connection,
                         const struct approval_request *request)
{
	wait->connection = connection;
	(void)approval_queue_add(&connection->proxy->approvals, request, wait);
}

void approval_wait_free(struct approval_wait *wait)
{
	if (wait->connection)
		(void)approval_queue_withdraw(&wait->connection->proxy->approvals, wait);
	free(wait->advice);
	*wait = (struct approval_wait){ 0 };
}

static int take_reply(struct proxy *proxy, const struct message *message)
{
	struct approval_reply reply;
	void *owner;

	if (!approval_reply_unpack(message, &reply))
		return -EPROTO;
	TRY(approval_queue_finish(&proxy->approvals, reply.number, &owner));

	struct approval_wait *wait = owner;

	if (!wait)
		return 0;
	wait->is_approved = reply.is_approved;
	wait->advice = xstrdup(reply.advice);
	snprintf(wait->id, sizeof(wait->id), "%s", reply.id);
	if (wait->on_reply)
		wait->on_reply(wait);
	else
		event_active(take_ptr(&wait->connection)->timer, EV_TIMEOUT, 0);
	return 0;
}

int approval_hear_supervisor(struct proxy *proxy)
{
	struct message message;
	int result = channel_fill(&proxy->supervisor);

	while (result >= 0 && (result = channel_next(&proxy->supervisor, &message)) > 0)
		result = take_reply(proxy, &message);
	return result;
}
