/* The supervisor's side of a command's proxy. Without `network` there is none. */
#pragma once

#include <jansson.h>
#include <sys/types.h>

#include "policy/profile.h"
#include "run/keyring.h"

#define PROXY_USER "sbsh-proxy"

struct gateway {
	pid_t pid;              /* 0 if there is no proxy. */
	struct channel channel; /* To the proxy. */
	int door_fd;            /* The container's end, until the runner has it. */
	struct buf roots;       /* The text of `ca_file`. */
	struct strv unsaid;     /* Notices that the runner has not shown yet. */
	json_t *under_way;      /* Records by ticket, for the case that the proxy dies. */
	uint64_t refusals_not_recorded;
	bool done; /* The proxy has reported all that there was. */
};

#define GATEWAY_NONE ((struct gateway){ .channel.fd = -1, .door_fd = -1 })

/* Starts the proxy, if the profile allows any host, and does not wait for it. */
int gateway_open(struct gateway *gateway, const struct profile *profile,
                 const struct keyring *keyring, struct error *err);
/* Kills the proxy and waits for it. Call it before waiting for any other child. */
void gateway_stop(struct gateway *gateway);
void gateway_free(struct gateway *gateway);

/* Takes a notice off the list, now that the runner has shown it. */
void gateway_said(struct gateway *gateway, const char *notice);
/* Appends the others, as "sbsh: " lines. */
void gateway_add_unsaid(const struct gateway *gateway, struct buf *out);
