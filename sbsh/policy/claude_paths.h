/* The paths in Claude Code's rules for files, as patterns of `hide`. */
#pragma once

#include "policy/model.h"
#include "policy/profile.h"

/* Starts the rule for an item of denyRead, in settings whose allowRead has the project. */
#define READ_OUTSIDE "ReadOutside("

/* Whether a rule names a tool that reads or edits files, as Read(.env) and Write(ci) do. */
bool claude_is_file_rule(const char *text);
/* Adds what such a deny comes to: settings of `hide`, or the profile's edit_denies. */
int claude_deny_files(struct policy *policy, struct section *section, struct setting rule,
                      struct error *err);

/* The pattern in one of edit_denies, which are written as Edit(PATH). The caller frees it. */
char *claude_edit_pattern(const char *rule);

/*
 * Adds the pattern of each ReadOutside(PATH) to `hide`, unless it names a directory above the
 * workspace and reaches no other mount. Then a container has only toolchains there, which are
 * dropped.
 */
void claude_apply_outside_denies(struct profile *profile);
