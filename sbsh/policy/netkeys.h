/* The keys on the network and on secrets, from their text to a network_profile. */
#pragma once

#include "policy/model.h"

/* Parsers, as key_parse() has them. */
int netkeys_parse_rule(struct arena *arena, struct setting *setting, struct error *err);
int netkeys_parse_upstream(struct arena *arena, struct setting *setting, struct error *err);
int netkeys_parse_detail(struct arena *arena, struct setting *setting, struct error *err);

/* The domain of WebFetch(domain:...), or NULL for any other text. The caller frees it. */
char *netkeys_fetch_domain(const char *rule);

/* Checks the [secret] sections from first on, and the presets and secrets that settings name. */
int netkeys_check(const struct policy *policy, const struct section *first, struct error *err);

/* Applies a layer's setting if its key is a network key. */
int netkeys_apply(const struct policy *policy, const struct account *account,
                  const struct setting *setting, struct network_profile *network,
                  struct error *err);
/*
 * Applies an item of `deny` or `ask` to the network, if it has such a form. Call it after
 * netkeys_finish().
 */
int netkeys_limit(const struct setting *item, enum rule_effect effect,
                  struct network_profile *network, struct error *err);
/* Whether a rule starts with a method in capitals, or is a tunnel, and so names no program. */
bool netkeys_is_request(const char *text);
/* Call it after the last setting. */
int netkeys_finish(const struct policy *policy, const struct account *account,
                   struct network_profile *network, struct error *err);
