/* The process that starts a command's ssh-agents and connects to them: proxy/ssh/agents.h. */
#pragma once

#include "policy/network.h"
#include "wire/channel.h"

struct ssh_starter {
	struct channel proxy;
	struct ssh_starter_key {
		const char *name;
		const char *text;
		/* Both without ports, since ssh-agent looks for the name in a certificate. */
		struct strv hosts;
		struct buf known_hosts;
	} keys[SECRETS_MAX];
	size_t key_count;
};

/*
 * Until the proxy has gone, answers each of its messages with NETWORK_SOCKETS, which has a socket
 * of each agent and the listing of the keys, or with NETWORK_FAILED.
 */
void ssh_starter_serve(struct ssh_starter *starter);
