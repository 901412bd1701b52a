/* A container made of namespaces, with sbsh-init as its first process. */
#pragma once

#include "container/cgroup.h"
#include "container/hide/hide.h"
#include "policy/account.h"
#include "wire/channel.h"

/* Where init finds its channel. */
#define INIT_CHANNEL_FD 3

struct container_spec {
	const struct profile *profile;
	const struct account *account;
	const char *workspace; /* Canonical, and the caller's working directory. */
	const struct hide_spec *hide;
	const struct cgroup *cgroup;
	int layer_fd;     /* From layer_share(), or -1 if only /tmp takes writes. */
	int kept_view_fd; /* See views_open(), or -1. */
	int init_fd;      /* The program sbsh-init. */
	int proxy_fd;     /* To the proxy, or -1 if there is none. */
	const char *help; /* That of `sbsh help`. */
	bool is_ahead;    /* It is to be parked. */
};

struct container {
	int pidfd;
	struct channel channel; /* To init. A failure to set up arrives as MESSAGE_FAILED. */
};

/* Call it as the account, from a process with one thread. The container dies with that thread. */
int container_start(const struct container_spec *spec, struct container *ret_container,
                    struct error *err);

/* In its place: takes over the pidfd and the channel of an init that is running already. */
struct container container_adopt(int pidfd, int channel_fd, const char *workspace);

/* Ends every process of the container and waits until they are gone. The channel stays open. */
void container_stop(struct container *container);

/* How a limit is kept: "cgroup v1", "cgroup v2", "rlimit" or "none". */
const char *container_limit_kind(const struct profile *profile, const struct cgroup *cgroup,
                                 enum controller controller);
