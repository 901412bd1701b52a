/* All that a container is made from, as a supervisor hands it to whoever makes one. */
#pragma once

#include "container/container.h"

struct brief {
	/* Its rules stay packed, and of its network it has only the rules. */
	struct profile profile;
	struct bytes rules;
	const char *help;
	struct hide_spec hide;
	bool has_secrets;               /* MESSAGE_SECRETS follows, which skips the warden. */
	bool wants_forecast;            /* There is an sbshd to park the next container. */
	struct bytes forecast;          /* For this one, should it be parked. It may be empty. */
	struct ruleset_options options; /* Where an unpacked profile keeps them. */
};

void brief_pack(const struct brief *brief, struct buf *out);
/* It borrows from packed, and must not be moved. Call brief_free() whatever the result. */
int brief_unpack(struct bytes packed, struct brief *ret_brief, struct error *err);
void brief_free(struct brief *brief);

#define auto_brief __attribute__((cleanup(brief_free)))

/* Leaves the workspace and the cgroup unset, and every descriptor -1. */
struct container_spec brief_container(const struct brief *brief, const struct account *account);
