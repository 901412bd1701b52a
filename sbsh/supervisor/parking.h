/*
 * A container that is made before its command comes. A supervisor whose command has ended sends
 * sbshd a park request, and sbshd may start another supervisor for it, which calls
 * parking_prepare(), parking_await(), parking_is_current(), and with a request parking_offer(). It
 * serves one command like any other, so no container is ever used twice.
 */
#pragma once

#include "supervisor/job.h"

/* The next command is expected to be like the last. Strings and bytes borrow from the message. */
struct park_request {
	uid_t uid;
	uint32_t parked_max; /* For the account. */
	const char *session;
	bool keeps_files; /* The container then serves only that session. */
	struct bytes expected_env;
};

void park_request_send(const struct job *job);
/* Leaves the uid alone: that is not for the sender to say. */
bool park_request_unpack(const struct message *message, struct park_request *ret_park_request);

struct parking {
	struct job job;
	struct buf fingerprint;
	struct strv views;
	int mounts_fd; /* Tells when the host's mounts have changed. */
	bool has_head_start;
};

/* Whatever the result, the job is run or abandoned, and then parking_free() called. */
bool parking_prepare(struct monitor_client *monitor, const struct account *account,
                     const struct park_request *park_request, struct parking *ret_parking);

/* Waits for sbshd to bring a client. Returns its socket, or -1 if it is time to leave. */
int parking_await(struct parking *parking, struct channel *daemon);

/* Where nothing depends on the request, lets init check the line while the host is checked. */
void parking_give_head_start(struct parking *parking, struct channel *client);
/* Whether the container is what a new one would be. It reads root's files, so seal afterwards. */
bool parking_is_current(const struct parking *parking, const struct account *account);
/* Passes the request on, unless it cannot run here; then no stream has been touched. */
bool parking_offer(struct parking *parking, struct client_request *client_request);

void parking_free(struct parking *parking);
