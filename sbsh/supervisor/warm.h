/*
 * What one command leaves for the next, so that neither walks the workspace: the search for hidden
 * paths (container/hide/cache.h), and under `writes = none` the workspace's overlay, whose dentries
 * the cache's watch vouches for. sbshd holds both (daemon/warm_store.h). For agent-sandbox, the
 * session holds the cache. Without either, a command searches and mounts for itself.
 *
 * An overlay serves one container at a time, since commands would meet each other's locks in it.
 * The state is that of the supervisor's process, and the functions stand in their order.
 */
#pragma once

#include <sha2.h>

#include "container/hide/cache.h"
#include "supervisor/job.h"

struct view_tag {
	uint64_t cache_id; /* The overlay was mounted after this cache's watch had begun. */
	uint8_t digest[SHA256_DIGEST_LENGTH]; /* Of the ids and the layer that it was made with. */
};

struct kept_view {
	int fd; /* A detached mount, or -1. */
	struct view_tag tag;
};

/* Takes the descriptors over. A new cache goes to publish_fd. */
void warm_inherit(struct hide_cache cache, struct kept_view view, int publish_fd);
/* Sets job->hide, as withhold_search() does. */
int warm_search(struct job *job, struct error *err);
/* Returns whether the runner is to wait for warm_send_view(). */
bool warm_plan_view(const struct job *job);
void warm_send_view(struct job *job);
/*
 * For a container that was made ahead: whether its overlay may remember what is no longer so. The
 * descriptor is readable from then on, or -1.
 */
int warm_view_watch_fd(void);
bool warm_view_is_stale(void);
/* A supervisor that has read a request must be able neither to drain the watch nor to publish. */
void warm_seal(void);
/* Call it once the command's processes have gone. */
void warm_return_view(const struct job *job);
