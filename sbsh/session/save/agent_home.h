/*
 * An agent's own settings and conversations, which lie in the session's home. A copy is kept in the
 * session's directory, as SESSION_AGENT_HOME, and is never applied.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

/* Whether this name at the top of the home is saved. */
bool agent_home_includes(const char *name);
bool agent_home_is_used(void);

/* Both take the session's directory. They copy only files that have changed, and no symlink. */
int agent_home_save(int dir_fd, uint64_t max_bytes, struct error *err);
int agent_home_restore(int dir_fd, struct error *err);
