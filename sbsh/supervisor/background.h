/*
 * The supervisor's part under `background = keep`: a command's place on the session's loopback, and
 * its life as a job once its line has returned. A job keeps its supervisor, container, proxy and
 * id.
 */
#pragma once

#include "policy/terms.h"
#include "wire/channel.h"

struct job;

struct background {
	struct channel loopback; /* To sbsh-loopback. */
	struct channel review;   /* From sbshd: daemon/job_review.h. */
	struct policy_terms terms;
	bool has_joined;
	bool is_detached; /* The caller has had its answer. */
	bool told_of_taken_port;
};

#define BACKGROUND_NONE \
	((struct background){ .loopback = channel_of(-1), .review = channel_of(-1) })

/* Appends the connection that init is to get with its first MESSAGE_GO, if there is one. */
int background_join_loopback(struct job *job, struct fd_list *for_init, struct error *err);

/* A sealed supervisor cannot see that the account or the policy has changed, so sbshd tells it. */
int background_ask_for_reviews(struct job *job, struct error *err);

/* Takes MESSAGE_DETACHED: writes `detach`, and answers the caller. A failure must end the job. */
int background_detach(struct job *job, const struct message *message, struct error *err);

/* Call each when its connection is readable. A failure must end the job. */
int background_hear_loopback(struct job *job, struct error *err);
int background_hear_review(struct job *job, struct error *err);

void background_free(struct background *background);
