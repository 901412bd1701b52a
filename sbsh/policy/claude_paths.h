/* The paths in Claude Code's rules for files, as patterns of `hide`. */
#pragma once

#include "policy/model.h"

/*
 * Adds a pattern for each reading of the path within a rule such as Read(PATH). file is the
 * settings file that has the rule, or whatever else names its place.
 */
int claude_path_patterns(const char *path, const char *file, struct strv *patterns,
                         struct error *err);

/* Whether a rule names a tool that reads files, as Read(.env) and Grep(secrets) do. */
bool claude_is_read_rule(const char *text);
/* Adds what such a deny comes to, as settings of `hide`. */
int claude_deny_read(struct policy *policy, struct section *section, struct setting rule,
                     struct error *err);
