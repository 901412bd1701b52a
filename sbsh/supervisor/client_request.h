/* What a client has sent to its supervisor. */
#pragma once

#include "supervisor/keyring.h"

#define SESSION_BYTES_MAX 256

struct client_request {
	struct channel *client;
	struct buf bytes;
	struct request request; /* Borrows from bytes. */
	struct fd_list streams;
	bool asks_admission; /* The command is to run in another supervisor's kept container. */
};

/* If none comes, the client is told so. Call client_request_free() whatever the result. */
bool client_request_receive(struct channel *client, struct client_request *ret_client_request);
/* The same for a message that has come from client_request->client, and without an answer. */
int client_request_take(struct client_request *client_request, struct message message,
                        struct error *err);
/* Fails for one that is past a limit. */
int client_request_check(const struct client_request *client_request, struct error *err);
/* False if the request has arrived and is of no prompt or script. It looks only at the frame. */
bool client_request_may_have_state(struct channel *client);
/* Copies a request that has arrived whole, without looking into it. It is still to be received. */
bool client_request_forward_unread(struct channel *client, struct channel *runner);
/* Sends the request with copies of the streams. If that fails, the runner has left word of why. */
void client_request_pass_on(struct client_request *client_request, const struct keyring *keyring,
                            struct channel *runner);
/* Leaves only what its records need: no stream, and no secret. */
void client_request_retire(struct client_request *client_request, const struct keyring *keyring);
void client_request_free(struct client_request *client_request);

#define auto_client_request __attribute__((cleanup(client_request_free)))
