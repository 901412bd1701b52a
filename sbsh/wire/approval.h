/*
 * Init and the proxy put to the supervisor whatever their rules refuse. The runner passes init's
 * messages on. Each request gets one reply, even if it is withdrawn.
 */
#pragma once

#include "verdict/approval.h"
#include "wire/channel.h"

/* Requests of one sender that await their reply. So many replies always fit in its socket. */
#define APPROVALS_OPEN_MAX 32

enum approval_message {
	APPROVAL_REQUEST =
		700,       /* A number of the sender's choice, and a struct approval_request. */
	APPROVAL_WITHDRAW, /* That number. */
	APPROVAL_REPLY,    /* struct approval_reply */
};

struct approval_reply {
	uint32_t number;
	bool is_approved;
	const char *id;     /* Of the grant or of the refusal. "" if the refusal has none. */
	const char *advice; /* For the agent, if it is refused: one line of safe text. */
};

void approval_request_pack(uint32_t number, const struct approval_request *request,
                           struct buf *out);
/* The caller frees the request whatever the result. */
bool approval_request_unpack(struct bytes body, uint32_t *ret_number,
                             struct approval_request *ret_request);

int approval_reply_send(struct channel *channel, const struct approval_reply *reply);
/* The strings borrow from the message. */
bool approval_reply_unpack(const struct message *message, struct approval_reply *ret_reply);

/* A sender's requests, of which the first APPROVALS_OPEN_MAX have been sent. */
struct approval_queue {
	struct channel *channel;
	struct queued_approval {
		uint32_t number;
		struct buf packed;
		void *owner; /* NULL once it is withdrawn. */
	} * items;
	size_t len;
	uint32_t last_number;
};

/* Each of these three may send, and so may fail. */
int approval_queue_add(struct approval_queue *queue, const struct approval_request *request,
                       void *owner);
int approval_queue_withdraw(struct approval_queue *queue, const void *owner);
/* Removes the request that has had its reply. ret_owner gets NULL if it was withdrawn. */
int approval_queue_finish(struct approval_queue *queue, uint32_t number, void **ret_owner);
void approval_queue_free(struct approval_queue *queue);
