/* What a job keeps out of its container: what the policy hides, the logs and the secrets' files. */
#pragma once

#include "container/hide/cache.h"
#include "supervisor/engine.h"

/*
 * The spec borrows from the profile. Call hide_spec_free() whatever the result. Only a search that
 * takes stamps can prove current later.
 */
int withhold_search(const struct engine *engine, const struct profile *profile, bool takes_stamps,
                    struct hide_spec *hide, struct error *err);
/* In its place, as hide_cache_load(). The spec is left empty unless the cache holds. */
struct hide_cache_facts withhold_load(const struct engine *engine, const struct profile *profile,
                                      bool takes_stamps, const struct hide_cache *cache,
                                      struct hide_spec *hide);
/* Whether that search is sure to find the same now. */
bool withhold_is_current(const struct engine *engine, const struct profile *profile,
                         const struct hide_spec *hide);
/* Lists, sorted, the files of git's that a view would show without their credentials. */
int withhold_list_git_credentials(const struct hide_spec *hide, struct strv *paths,
                                  struct error *err);
