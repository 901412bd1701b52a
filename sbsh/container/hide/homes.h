/* Which directories are someone's home, without listing a directory service's accounts. */
#pragma once

#include <sys/stat.h>

#include "base/buf.h"
#include "base/strv.h"

/* Set own and zero the rest. */
struct homes {
	const char *own; /* The account's. */
	bool is_loaded;
	struct buf passwd;
	struct strv canonical; /* Of the homes that have been looked up. */
	struct buf owners;     /* The uid_t of each owner that has. */
};

void homes_add_owner(struct homes *homes, uid_t owner);
/* Whether a canonical path is the home of its owner, of the account, or of a local user. */
bool homes_include(struct homes *homes, const char *path, uid_t owner);
void homes_free(struct homes *homes);

/* A user's home by the name service, or NULL. It lasts until the next call. */
const char *homes_look_up(uid_t uid);
