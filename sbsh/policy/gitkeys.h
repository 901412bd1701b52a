/* The keys `github` and `git_push`. */
#pragma once

#include "policy/model.h"

#define GITHUB_PRESET "github"

/* Parsers, as key_parse() has them. */
int gitkeys_parse_github(struct arena *arena, struct setting *setting, struct error *err);
int gitkeys_parse_push(struct arena *arena, struct setting *setting, struct error *err);

/* Gives a section that names a repository the preset too, unless it has it or is a preset itself.
 */
void gitkeys_imply_preset(struct policy *policy, struct section *section, struct position position);

/* Their parts of network_describe() and network_review(). */
void gitkeys_describe(const struct network_profile *network, struct buf *out);
void gitkeys_review(const struct network_profile *network, struct strv *warnings);

/* Whether the secret belongs to the built-in preset `github`. */
bool gitkeys_is_preset_token(const struct secret *secret);
/* Whether the policy has that preset, and nothing that leads to GitHub. */
bool gitkeys_lack_repository(const struct network_profile *network);
