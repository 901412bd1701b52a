/* What a job keeps out of its container: what the policy hides, the logs and the secrets' files. */
#pragma once

#include "container/hide/hide.h"
#include "supervisor/engine.h"

/*
 * The spec borrows from the profile. Call hide_spec_free() whatever the result. Only a search that
 * is made ahead of its command can prove current later.
 */
int withhold_search(const struct engine *engine, const struct profile *profile, bool is_ahead,
                    struct hide_spec *hide, struct error *err);
/* Whether that search is sure to find the same now. */
bool withhold_is_current(const struct engine *engine, const struct profile *profile,
                         const struct hide_spec *hide);
/* Lists, sorted, the files of git's that a view would show without their credentials. */
int withhold_list_git_credentials(const struct hide_spec *hide, struct strv *paths,
                                  struct error *err);
