/* Where the workspace and its repositories lie, on the host and in the view. */
#pragma once

#include "session/save/save.h"

/* From the top of the host's repository to the workspace, as in struct work. The caller frees it.
 */
char *locate_prefix(const char *workspace);
/* Whether the host's working tree at top names its objects by SHA-256. */
bool locate_uses_sha256(const char *top);
/* The file of the person's own ignore rules for the working tree at top, or NULL. */
char *locate_excludes(const char *top, const char *home);

/* An absolute path as struct work_file has it. It borrows from path. */
const char *locate_saved_path(const struct save_spec *spec, const char *path);
/* The other way round. The caller frees it. */
char *locate_absolute(const char *workspace, const char *path);
/* Opens an absolute path in the view, through no symlink of the agent's. */
int locate_open(const struct mirror *mirror, const char *path, int flags);
/* Opens the top of the view that holds an absolute path, and gives the rest of the path. */
int locate_open_top(const struct mirror *mirror, const char *path, const char **ret_rest);
