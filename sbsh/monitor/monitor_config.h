/* What a supervisor has made of the policy, as far as its monitor needs to know. */
#pragma once

#include "policy/account.h"
#include "policy/profile.h"

struct monitor_config {
	struct account account;
	const char *workspace;
	struct limits limits;
	enum backend backend;
	enum writes writes;
	bool has_network;
	uid_t proxy_uid; /* These two count only where the monitor is root. */
	gid_t proxy_gid;
	int runner_config_fd; /* A sealed memfd, which root only passes on:
	                         container/runner_config.h. */
	struct buf packed;    /* After monitor_config_unpack(), what the rest borrows from. */
};

void monitor_config_pack(const struct monitor_config *config, struct buf *out);
/* Call monitor_config_free() whatever the result. */
bool monitor_config_unpack(struct bytes packed, struct monitor_config *ret_config);
void monitor_config_free(struct monitor_config *config);
