/* A loaded policy, as the files of this folder share it. */
#pragma once

#include <sha2.h>

#include "base/arena.h"
#include "policy/file/fault.h"
#include "policy/keys.h"
#include "policy/policy.h"

/* The first four are layers, in the order in which they apply. */
enum section_kind {
	SECTION_DEFAULT,
	SECTION_GROUP,
	SECTION_USER,
	SECTION_FLAGS,
	SECTION_SET,
	SECTION_TOOL,
	SECTION_SECRET,
	SECTION_PRESET, /* Becomes a layer just before each one that names it. */
};

/* One item of a list, or one other value, checked and in its clean form. */
struct setting {
	struct setting *next;
	struct setting *next_value;
	const struct key *key;
	const char *name; /* The key's; all keys of [tool] share one row. */
	const char *text;
	uint64_t number; /* A quantity, or the index of a choice. */
	struct position position;
};

struct section {
	struct section *next;
	enum section_kind kind;
	const char *name; /* Empty for [default]. */
	struct position position;
	bool built_in;
	bool drops_grants; /* inherit = no */
	struct setting *settings;
	struct setting **settings_end;
	/* The settings but for `allow` and `deny`, which may be many and only make rules. */
	struct setting *values;
	struct setting **values_end;
};

struct policy {
	struct arena arena;
	enum policy_trust trust;
	size_t budget;            /* Bytes that may still be read. */
	struct section *sections; /* In file order, after the one that holds the keys' defaults. */
	struct section **sections_end;
	struct section *flags;
	const char *repository;      /* From policy_offer_repository(), or NULL. */
	const struct section **sets; /* Sorted by name; one name may have several. */
	size_t set_count;
	struct strv notes;
	SHA2_CTX digest;
	uint64_t read_ms; /* When the reading began, since the epoch. */
};

/* The word that opens a section's header. */
const char *section_word(enum section_kind kind);
struct section *section_new(struct policy *policy, enum section_kind kind, const char *name,
                            struct position position);
/* The last section of that kind and name, so that a policy's own replaces a shipped one; or NULL.
 */
const struct section *section_named(const struct policy *policy, enum section_kind kind,
                                    const char *name);
/* Starts the section whose header holds this text. */
int section_open(struct policy *policy, const char *header, struct position position,
                 struct section **ret_section, struct error *err);
/* Checks a value and adds it. The text must live as long as the policy. */
int section_add(struct policy *policy, struct section *section, struct setting setting,
                struct error *err);
/* Adds a value as it is. */
void section_append(struct policy *policy, struct section *section, struct setting setting);

/* Whether a section applies to the account: 1 or 0, or a negative errno if NSS fails. */
int section_concerns(const struct section *section, const struct account *account,
                     struct error *err);

/* Calls visit() for each setting that counts for the account, in the order in which they apply. */
int policy_visit_settings(const struct policy *policy, const struct account *account,
                          void (*visit)(const struct setting *setting, void *context),
                          void *context, struct error *err);

/* Reads a file within the policy's trust and budget, and counts it in the digest. */
int policy_read_file(struct policy *policy, const char *path, struct buf *out, struct error *err);
