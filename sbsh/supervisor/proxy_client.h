/* The supervisor's side of a command's proxy. Without `network` there is none. */
#pragma once

#include <jansson.h>

#include "policy/profile.h"
#include "supervisor/keyring.h"
#include "supervisor/monitor_client.h"

struct gateway {
	struct link *link;      /* Set while there is a proxy. */
	struct channel channel; /* To the proxy. */
	struct buf roots;       /* The text of `ca_file`. */
	struct strv unsaid;     /* Notices that the runner has not shown yet. */
	json_t *under_way;      /* Records by ticket, for the case that the proxy dies. */
	uint64_t refusals_not_recorded;
	bool done; /* The proxy has reported all that there was. */
};

#define GATEWAY_NONE ((struct gateway){ .channel.fd = -1 })

/* Starts the proxy, if the profile allows any host, and does not wait for it. */
int gateway_open(struct gateway *gateway, struct link *link, const struct profile *profile,
                 const struct keyring *keyring, struct error *err);
/* Has the proxy killed, and waits for that. */
void gateway_stop(struct gateway *gateway);
/* For one that has served no command, so that gateway_open() can start another. */
void gateway_forget_proxy(struct gateway *gateway);
void gateway_free(struct gateway *gateway);

/* Takes a notice off the list, now that the runner has shown it. */
void gateway_said(struct gateway *gateway, const char *notice);
/* Appends the others, as "sbsh: " lines. */
void gateway_add_unsaid(const struct gateway *gateway, struct buf *out);

/* Under mode = learn there is a proxy even with no `network`, to record the names that it refuses.
 */
bool gateway_is_needed(const struct profile *profile);
