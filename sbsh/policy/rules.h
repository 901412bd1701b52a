/* From the policy's lists to a ruleset, with the tool sets expanded. */
#pragma once

#include "policy/model.h"

/* Makes the [set] sections ready for look-up, once all files are read. */
void rules_index_sets(struct policy *policy);

/* Adds the settings of one policy to one ruleset, each set at most once for an effect. */
struct rules_builder {
	const struct policy *policy;
	struct ruleset *rules;
	struct network_profile *network; /* Gets the denies too, unless it is NULL. */
	struct set_mark *marks;
	unsigned rounds;
	size_t helpers;
	bool only_checks; /* The rules are not used, so the built-in sets need not be parsed. */
};

struct rules_builder rules_builder_of(const struct policy *policy, struct ruleset *rules);
void rules_builder_free(struct rules_builder *builder);

#define auto_rules_builder __attribute__((cleanup(rules_builder_free)))

/* Adds a setting of the section if it is a rule or describes a tool. */
int rules_add(struct rules_builder *builder, const struct section *section,
              const struct setting *setting, struct error *err);

/* Tries the rules of first and of every later section, but for the built-in ones. */
int rules_check(const struct policy *policy, const struct section *first, struct error *err);
