/* One running command, as sbsh-loopback knows it. */
#pragma once

#include "session/loopback/listeners.h"
#include "wire/loopback.h"

struct member_peer {
	struct channel channel;
	bool owes_answer; /* It has let a question time out, and gets no other until it answers. */
	unsigned syncs_wanted;
};

struct member {
	struct member_peer init;
	struct member_peer supervisor;
	int diag_fd;                 /* -1 until member_greet(). */
	struct strv published;       /* Ports. */
	struct listeners of_proxy;   /* They were there before bash, and are never mirrored. */
	struct listeners of_command; /* At the last look. */
};

/* Takes a LOOPBACK_JOIN. NULL if that is malformed. */
struct member *member_new(struct channel *session, const struct message *message);
/* Call it at init's first LOOPBACK_SYNC, which comes before bash runs. */
void member_greet(struct member *member);
void member_free(struct member *member);
bool member_has_left(const struct member *member);
bool member_publishes(const struct member *member, uint16_t port);

/* Call it when the peer's connection is readable. */
void member_hear(struct member_peer *peer);
/* Returns the socket of the answer, 0 for an answer without one, or a negative errno. */
int member_ask(struct member_peer *peer, enum loopback_message type, int family, uint16_t port);
