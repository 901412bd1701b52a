/*
 * All that an account's rules come to, as the content of one file: the ruleset's index, the denies
 * and asks of the network, and the rules' part of `sbsh help`. Reading it back takes no time for
 * each rule.
 */
#pragma once

#include "policy/profile.h"

/*
 * key stands for all that the rules were made from. The network's rules from first_limit on are
 * those that the denies and asks have added.
 */
void compiled_pack(struct profile *profile, const struct buf *key, size_t first_limit,
                   struct buf *out);

/*
 * Gives a profile its rules from a sealed file. Returns 1, or 0 with nothing changed if the file is
 * not whole or has another key, or a negative errno.
 */
int compiled_load(int fd, const struct buf *key, const struct ruleset_options *options,
                  struct profile *profile, struct error *err);
