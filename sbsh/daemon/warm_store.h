/*
 * What sbshd holds for each account between its commands: supervisor/warm.h. These are descriptors
 * alone, which sbshd never looks at, and leaves to a child to close.
 */
#pragma once

#include <poll.h>

#include "supervisor/warm.h"

#define WARM_ACCOUNTS_MAX 32
#define WARM_VIEWS_MAX 4

struct warm_account {
	uid_t uid;
	uint64_t cache_id;
	struct hide_cache cache;
	struct watch_backoff backoff;
	uint64_t keep_ms;
	uint64_t until;
	struct kept_view views[WARM_VIEWS_MAX]; /* Those not lent, the last returned last. */
	size_t view_count;
};

/* A zeroed one is empty. */
struct warm_store {
	struct warm_account accounts[WARM_ACCOUNTS_MAX];
	size_t len;
	struct buf unwanted; /* Descriptors, for warm_store_close_unwanted(). */
};

/* For a MESSAGE_HIDE_CACHE and a MESSAGE_VIEW of that account. They take the descriptors over. */
void warm_store_put_cache(struct warm_store *store, uid_t uid, const struct message *message,
                          struct fd_list fds);
void warm_store_put_view(struct warm_store *store, uid_t uid, const struct message *message,
                         struct fd_list fds);

/*
 * What a new supervisor of the account inherits. The cache is borrowed, and the view is taken.
 * Returns whether the supervisor may make a new cache.
 */
bool warm_store_lend(struct warm_store *store, uid_t uid, struct hide_cache *ret_cache,
                     struct kept_view *ret_view);

/*
 * A view keeps the space of each file that it has seen and the host then removes. Poll the watches
 * that the first lists, WARM_ACCOUNTS_MAX at most, and call the second before the store changes.
 */
size_t warm_store_list_watches(const struct warm_store *store, struct pollfd *fds);
void warm_store_drop_stale_views(struct warm_store *store, const struct pollfd *fds);

/* Drops what has gone unused until the deadline. Returns when the next will have. */
uint64_t warm_store_expire(struct warm_store *store, uint64_t deadline);
/* The last close of a mount or a watch waits for the kernel, so a child makes it. */
void warm_store_close_unwanted(struct warm_store *store);
