/* What a client has sent to its supervisor. */
#pragma once

#include "supervisor/keyring.h"

#define SESSION_BYTES_MAX 256

struct ticket {
	struct channel *client;
	struct buf bytes;
	struct request request; /* Borrows from bytes. */
	struct fd_list streams;
	bool asks_admission; /* The command is to run in another supervisor's kept container. */
};

/* If none comes, the client is told so. Call ticket_free() whatever the result. */
bool ticket_receive(struct channel *client, struct ticket *ret_ticket);
/* The same for a message that has come from ticket->client, and without an answer. */
int ticket_take(struct ticket *ticket, struct message message, struct error *err);
/* Fails for one that is past a limit. */
int ticket_check(const struct ticket *ticket, struct error *err);
/* False if the request has arrived and is of no prompt or script. It looks only at the frame. */
bool ticket_may_have_state(struct channel *client);
/* Copies a request that has arrived whole, without looking into it. It is still to be received. */
bool ticket_forward_unread(struct channel *client, struct channel *runner);
/* Sends the request with copies of the streams. If that fails, the runner has left word of why. */
void ticket_pass_on(struct ticket *ticket, const struct keyring *keyring, struct channel *runner);
/* Leaves only what its records need: no stream, and no secret. */
void ticket_retire(struct ticket *ticket, const struct keyring *keyring);
void ticket_free(struct ticket *ticket);

#define auto_ticket __attribute__((cleanup(ticket_free)))
