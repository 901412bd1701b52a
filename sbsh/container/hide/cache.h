/*
 * A search for hidden paths that later commands can use. A watch stands in for the stamp of each
 * directory, so using it costs the same in a tree of any size. It never changes: after a change on
 * the host it holds no more, and another has to be made.
 */
#pragma once

#include "container/hide/hide.h"

struct hide_cache {
	int results_fd; /* A sealed memfd. */
	int watch_fd;   /* container/hide/tree_watch.h */
};

#define HIDE_CACHE_NONE ((struct hide_cache){ -1, -1 })

struct hide_cache_facts {
	uint64_t id;       /* 0 for no cache. */
	bool watches_tree; /* The watch also has every directory of the workspace. */
};

/*
 * Makes a cache of a search that took stamps, and has the spec go by the watch too. With
 * wants_tree it tries to watch all of the workspace. The id is 0 where there can be no cache, or
 * the search was too small to be worth one.
 */
struct hide_cache_facts hide_cache_make(struct hide_spec *spec, bool wants_tree,
                                        struct hide_cache *ret_cache);
/*
 * In place of hide_search(). The id is 0 unless that is sure to find the same, and the spec is then
 * only to be freed. Otherwise it borrows the watch.
 */
struct hide_cache_facts hide_cache_load(const struct hide_cache *cache, struct hide_spec *spec);
void hide_cache_close(struct hide_cache *cache);
