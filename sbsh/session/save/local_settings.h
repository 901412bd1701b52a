/*
 * Claude Code keeps the permissions that it is given in a file of the workspace. That file counts
 * as ignored, so it is never applied, and is saved apart from the work as SESSION_LOCAL_SETTINGS.
 */
#pragma once

#include "session/save/save.h"

/* Whether a path, relative or absolute, is such a file in any directory. */
bool local_settings_is_path(const char *path);

/* Both take the session's directory. */
int local_settings_save(int dir_fd, const struct save_spec *spec, struct error *err);
int local_settings_restore(int dir_fd, const struct mirror *mirror, const char *workspace,
                           struct error *err);
