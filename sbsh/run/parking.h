/*
 * A container that is made before its command comes. A supervisor whose command has ended sends
 * sbshd a wish, and sbshd may start another supervisor with it. That one calls parking_prepare(),
 * then parking_await(); and when it has a request, parking_suits(). It serves one command like any
 * other, so no container is ever used twice.
 */
#pragma once

#include "run/job.h"

/* The next command is expected to be like the last. Strings and bytes borrow from the message. */
struct wish {
	uid_t uid;
	uint32_t parked_max; /* For the account. */
	const char *session;
	struct bytes forecast;
};

void wish_send(const struct job *job);
bool wish_unpack(const struct message *message, struct wish *ret_wish);

struct parking {
	struct job job;
	struct buf witness;
	int mounts_fd; /* Tells when the host's mounts have changed. */
};

/* Call parking_abandon() or parking_free() whatever the result. The arguments must outlast it. */
bool parking_prepare(const struct engine *engine, const struct account *account,
                     const struct wish *wish, struct parking *ret_parking);

/* Waits for sbshd to bring a client. Returns its socket, or -1 if it is time to leave. */
int parking_await(struct parking *parking, struct channel *daemon);

/* Whether the container is what a new one would be. If so, the command has its place and layer. */
bool parking_suits(struct parking *parking, const struct account *account, const char *session);

/* Removes a container that was not used, and frees all. Fails if it leaves work for a sweep. */
int parking_abandon(struct parking *parking);
void parking_free(struct parking *parking);
