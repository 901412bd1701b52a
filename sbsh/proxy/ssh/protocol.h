/* The messages of ssh-agent's protocol. Each is a string on the socket, and starts with its type.
 */
#pragma once

#include "base/pack.h"

#define SSH_MESSAGE_BYTES_MAX (256UL * 1024)

enum {
	SSH_AGENT_FAILURE = 5,
	SSH_AGENT_SUCCESS = 6,
	SSH_AGENT_LIST = 11,
	SSH_AGENT_LISTED = 12,
	SSH_AGENT_SIGN = 13,
	SSH_AGENT_SIGNED = 14,
	SSH_AGENT_EXTENSION = 27,
};

enum ssh_request_kind {
	SSH_REQUEST_OTHER, /* Adding, removing, locking, and whatever is malformed. */
	SSH_REQUEST_LIST,
	SSH_REQUEST_BIND,
	SSH_REQUEST_BIND_FORWARDED,
	SSH_REQUEST_SIGN_LOGIN,
	SSH_REQUEST_SIGN_GIT,
	SSH_REQUEST_SIGN_OTHER,
};

/* Borrows from the message. */
struct ssh_request {
	enum ssh_request_kind kind;
	struct bytes key;    /* The host's when binding, and the signer's when signing. */
	struct bytes user;   /* The user name of a login. */
	struct bytes digest; /* The digest of what git signs. */
};

struct ssh_request ssh_request_parse(struct bytes message);

/* Sends a message on a blocking socket, and replaces reply with the agent's. */
int ssh_agent_ask(int fd, struct bytes message, struct buf *reply);
/* The key at this position in an answer to SSH_AGENT_LIST. Its length is 0 past the last one. */
struct bytes ssh_listed_key(const struct buf *listing, size_t position);
