/*
 * The files of settings that `toolchains` may name. A container gets their named keys alone, and
 * each URL without its login. Nothing here touches the system.
 */
#pragma once

#include "base/pack.h"

enum settings_format {
	SETTINGS_KEYS,  /* Lines of `key = value` or `key: value`, in [sections]: INI, TOML, flat
	                   YAML. */
	SETTINGS_CODEX, /* The same, which container/image/agent_settings.h completes. */
	SETTINGS_JSON,
	SETTINGS_MAVEN,
	SETTINGS_PROSE, /* An agent's instructions, which are shown whole. */
	SETTINGS_PLAIN, /* It has no place for a credential. */
	SETTINGS_GIT,
	SETTINGS_GIT_IGNORE,
};

struct tool_settings {
	const char *name; /* Relative to the home, or absolute. */
	enum settings_format format;
	/* These are lists with spaces between the items. */
	const char *keys;      /* Globs for SECTION/KEY. In JSON a section is an object. */
	const char *variables; /* Those of the caller's that say the same. */
	const char *offline;   /* NAME=value that cuts the retries short, for where there is no
	                          network. */
};

/* NULL if no tool has such a file. */
const struct tool_settings *tool_settings_find(const char *name);

/* Appends text, with each URL less its login, its query and what looks like a token in its path. */
void tool_settings_strip_logins(const char *text, struct buf *out);
/* The same for a variable's value, in which Go's proxies need no scheme. */
void tool_settings_strip_variable(const char *name, const char *value, struct buf *out);
/* Appends what may be shown of a file that is not git's. */
void tool_settings_filter(const struct tool_settings *settings, const char *text, struct buf *out);
