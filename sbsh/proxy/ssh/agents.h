/*
 * The two ssh-agent processes that hold a command's SSH keys. One has each key limited to its
 * hosts, and so signs nothing but logins there. The other has no limits, and proxy/ssh/filter.h
 * lets only git's signatures reach it.
 *
 * The proxy's seccomp filter lets it start no program, so it forks a starter beforehand. That
 * process reads nothing of the container's, and starts the agents when they are first needed.
 */
#pragma once

#include "base/error.h"
#include "verdict/network/netrule.h"
#include "wire/channel.h"

struct ssh_agents {
	struct channel starter; /* Its fd is -1 if the command has no SSH key. */
	struct strv names;      /* The names of the secrets. */
	struct buf listing;     /* Their public keys in the same order, once the agents run. */
	struct buf known_hosts; /* The lines for the hosts of the keys and of the tunnels. */
	struct buf ssh_config;  /* For the container. */
	struct strv shown;      /* The hosts that known_hosts is for. */
	struct strv unknown;    /* The keys' hosts that have no line. */
};

struct ssh_agent_fds {
	int login;
	int git;
};

/* Reads the end of the proxy's settings. The starter wipes its own copy of them. */
int ssh_agents_prepare(struct ssh_agents *agents, const struct net_rules *rules, struct reader *in,
                       struct buf *settings, struct error *err);
/* A new connection to each, which the caller closes. */
int ssh_agents_connect(struct ssh_agents *agents, struct ssh_agent_fds *ret_fds, struct error *err);
/* "" for a key that is none of the secrets. */
const char *ssh_agents_secret(const struct ssh_agents *agents, struct bytes key);
void ssh_agents_free(struct ssh_agents *agents);
