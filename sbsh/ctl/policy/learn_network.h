/* From what the proxy refused to the rules of `network` that would allow it. */
#pragma once

#include <jansson.h>

#include "verdict/network/netrule.h"

/*
 * The narrowest rule that allows what an `http` or `connect` record refused, which the caller
 * frees. Or NULL, and then ret_why has the reason to tell of, if there is one.
 */
char *learn_network_rule(const struct net_rules *rules, const struct net_rules *denies,
                         const json_t *record, const char **ret_why);
