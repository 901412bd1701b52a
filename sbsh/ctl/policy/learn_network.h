/* From what the proxy refused to the rules of `network` that would allow it. */
#pragma once

#include <jansson.h>

#include "verdict/network/netrule.h"

/*
 * Returns the narrowest rule that allows what an `http` or `connect` record refused; the caller
 * frees it. On NULL, ret_why may have a reason to show.
 */
char *learn_network_rule(const struct net_rules *rules, const struct net_rules *denies,
                         const json_t *record, const char **ret_why);
/* The rule for a host, with any path. port may be 0 and method NULL. NULL if a word is not plain.
 */
char *learn_host_rule(const char *host, uint16_t port, const char *method);
