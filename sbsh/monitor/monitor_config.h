/* What a supervisor has made of the policy, as far as its warden needs to know. */
#pragma once

#include "policy/account.h"
#include "policy/profile.h"

struct order {
	struct account account;
	const char *workspace;
	struct limits limits;
	enum backend backend;
	enum writes writes;
	uint64_t max_sessions;
	bool has_network;
	uid_t proxy_uid; /* These two count only where the warden is root. */
	gid_t proxy_gid;
	struct bytes terms; /* For the keeper: session/overlay_config.h. */
	struct bytes brief; /* For the runner: runner/runner_config.h. */
	struct buf packed;  /* After order_unpack(), what the rest borrows from. */
};

void order_pack(const struct order *order, struct buf *out);
/* Call order_free() whatever the result. */
bool order_unpack(struct bytes packed, struct order *ret_order);
void order_free(struct order *order);

void limits_pack(const struct limits *limits, struct buf *out);
struct limits limits_unpack(struct reader *in);
