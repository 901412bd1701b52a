/* The syntax of git's configuration files. Nothing here touches the system. */
#pragma once

#include "base/pack.h"

enum git_config_kind {
	GIT_CONFIG_SPACE,
	GIT_CONFIG_COMMENT,
	GIT_CONFIG_SECTION,
	GIT_CONFIG_ENTRY,
	GIT_CONFIG_INVALID, /* To the end of the line. */
};

/* Set rest to the file's text and zero the others, then call git_config_next() until it fails. */
struct git_config {
	struct bytes rest;

	enum git_config_kind kind;
	struct bytes text;  /* The item as it is written. */
	struct buf section; /* In lower case. It and the subsection last until the next section. */
	struct buf subsection;
	struct buf key; /* In lower case. */
	struct buf value;
};

/* Reads the next item, and returns false at the end. The items' texts make up the whole file. */
bool git_config_next(struct git_config *config);
void git_config_free(struct git_config *config);

#define auto_git_config __attribute__((cleanup(git_config_free)))

/* Whether the item is an entry with this section and key, in any subsection. */
bool git_config_is(const struct git_config *config, const char *section, const char *key);
/* The last value of such an entry, or NULL. The caller frees it. */
char *git_config_get(struct bytes text, const char *section, const char *key);

/* These append what git reads back as the same section or entry, without a newline. */
void git_config_add_section(struct buf *out, const char *section, const char *subsection);
void git_config_add_entry(struct buf *out, const char *key, const char *value);
