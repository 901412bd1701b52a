/* Which files the names and paths of a policy mean. Each is looked up once, when first needed. */
#pragma once

#include "verdict/table.h"

/* Leaves out what is absent, and what is another name for an earlier directory, as /bin is. */
const struct text_list *resolve_path_dirs(struct ruleset *rules);
/* Finds a name on the fixed PATH. ret_path, which the caller frees, may be NULL. */
int resolve_name(struct ruleset *rules, const char *name, struct stat *ret_st, char **ret_path);
/* Whether the fixed PATH gives this file for this name. */
bool resolve_name_is(struct ruleset *rules, const char *name, struct file_id id);

/* Fills entry->files. Fails for any reason but a file's absence. */
int resolve_entry(struct ruleset *rules, struct entry *entry, struct error *err);
/* Whether the file is neither shadowed on the PATH nor at a path that the agent can change. */
bool resolve_vouch(struct ruleset *rules, struct file_list *file);
