/* A request, a tunnel or a DNS query that waits for the supervisor's word. */
#pragma once

#include "audit/id.h"
#include "verdict/approval.h"
#include "verdict/network/netrule.h"

struct client_connection;
struct proxy;

/* A zeroed struct has not begun. */
struct approval_wait {
	struct client_connection *connection; /* Woken by the reply, and NULL from then on. */
	void (*on_reply)(struct approval_wait *wait); /* For a DNS query, in its place. */
	bool is_approved;
	char id[RECORD_ID_SIZE];
	char *advice;
};

/* Stands in for the rule of what a person has approved. */
extern const struct net_rule approved_rule;

void approval_wait_begin(struct approval_wait *wait, struct client_connection *connection,
                         const struct approval_request *request);
/* Withdraws the request if it still waits. */
void approval_wait_free(struct approval_wait *wait);

/* Takes the supervisor's replies. Fails once the supervisor has shut its side. */
int approval_hear_supervisor(struct proxy *proxy);
