/* The supervisor's side of a command's proxy. Without `network` there is none. */
#pragma once

#include <jansson.h>

#include "policy/profile.h"
#include "supervisor/keyring.h"
#include "supervisor/monitor_client.h"

struct proxy_client {
	struct monitor_client *monitor; /* Set while there is a proxy. */
	struct channel channel;         /* To the proxy. */
	struct buf roots;               /* The text of `ca_file`. */
	struct strv unsaid;             /* Notices that the runner has not shown yet. */
	json_t *under_way; /* Open records by their id, for the case that the proxy dies. */
	uint64_t refusals_not_recorded;
	bool done; /* The proxy has reported all that there was. */
};

#define PROXY_CLIENT_NONE ((struct proxy_client){ .channel.fd = -1 })

/* Starts the proxy, if the profile allows any host, and does not wait for it. */
int proxy_client_open(struct proxy_client *proxy_client, struct monitor_client *monitor,
                      const struct profile *profile, const struct keyring *keyring,
                      struct error *err);
/* Has the proxy killed, and waits for that. */
void proxy_client_stop(struct proxy_client *proxy_client);
/* For one that has served no command, so that proxy_client_open() can start another. */
void proxy_client_forget_proxy(struct proxy_client *proxy_client);
void proxy_client_free(struct proxy_client *proxy_client);

/* Takes a notice off the list, now that the runner has shown it. */
void proxy_client_said(struct proxy_client *proxy_client, const char *notice);
/* Appends the others, as "sbsh: " lines. */
void proxy_client_add_unsaid(const struct proxy_client *proxy_client, struct buf *out);

/* Under mode = learn there is a proxy even with no `network`, to record the names that it refuses.
 */
bool proxy_client_is_needed(const struct profile *profile);
