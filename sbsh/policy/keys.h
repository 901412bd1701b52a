/* The keys of a policy: one row for each says how it is read and where its value goes. */
#pragma once

#include "base/arena.h"
#include "policy/file/fault.h"
#include "policy/file/quantity.h"
#include "policy/profile.h"

enum key_shape {
	SHAPE_UNKNOWN,
	SHAPE_SINGLE,
	SHAPE_LIST,
	SHAPE_ASSIGNMENTS, /* A list whose items may look like keys. */
};

enum key_type {
	KEY_CHOICE,
	KEY_NUMBER, /* Goes to a uint64_t of the profile. */
	KEY_LIMIT,  /* To a struct limit. */
	KEY_WORKSPACE,
	KEY_IMAGE,
	KEY_PROGRAM, /* These two go to a string, which "none" makes NULL. */
	KEY_GROUP,
	KEY_MOUNTS, /* These four go to a struct strv. */
	KEY_PORTS,
	KEY_HIDE,
	KEY_ENV,
	KEY_RULES,
	KEY_CLAUDE_SETTINGS,
	KEY_PRESET,
	KEY_NETWORK, /* These go to the network_profile: see netkeys.h. */
	KEY_GITHUB,
	KEY_PUSH,
	KEY_UPSTREAM,
	KEY_FILES,
	KEY_SECRETS,
	KEY_SECRET_FILE, /* Of a [secret] section, like the next. */
	KEY_SECRET_DETAIL,
	KEY_TOOL, /* Any of ruleset_tool_keys. */
};

struct key {
	const char *name;
	enum key_type type;
	bool grant;          /* `inherit = no` drops the key's earlier values. */
	bool zero_is_none;   /* A quantity may be "none", whatever min says. */
	const char *initial; /* The default, as it would be written. */
	size_t offset;       /* In struct profile. */

	const struct quantity *quantity;
	uint64_t min;
	uint64_t max;

	const char *const *choices; /* Ending in NULL. */
	const char *const *lacking; /* Choices that this version does not have; "*" is any. */
};

extern const struct key keys[]; /* Ends with a row without a name. */
extern const struct key key_of_tools;
extern const struct key keys_of_secrets[]; /* Ends likewise. */
/* By enum rule_effect: what a WebFetch rule in allow, deny or ask comes to. */
extern const struct key keys_of_fetches[];

/* NULL if there is none. */
const struct key *key_named(const char *name);
enum key_shape key_shape(const char *name);
/* For a key of rules. */
enum rule_effect key_effect(const struct key *key);

struct setting;

/* Checks a setting's text, puts it in its clean form, and sets its number. */
int key_parse(struct arena *arena, struct setting *setting, struct error *err);

/* Expands %u, %h and %%, and checks that the result is absolute. The caller frees it. */
int key_expand_path(const char *text, const char *user, const char *home, char **ret_path,
                    struct error *err);
